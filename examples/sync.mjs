// A whole sync client, for Node 20 or later. It keeps a copy and its cursor in one JSON file.
//   MEMORY_API_URL=… MEMWAL_PRIVATE_KEY=<hex> MEMWAL_ACCOUNT_ID=0x… node sync.mjs copy.json
//   MEMORY_API_URL=… MEMORY_API_KEY=mos_… node sync.mjs copy.json
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { signedHeaders } from "./sign.mjs";

const { MEMORY_API_URL, MEMORY_API_KEY, MEMWAL_PRIVATE_KEY, MEMWAL_ACCOUNT_ID } = process.env;
const file = process.argv[2];
const signs = MEMWAL_PRIVATE_KEY && MEMWAL_ACCOUNT_ID;
if (!file || !MEMORY_API_URL || !(signs || MEMORY_API_KEY)) {
  throw new Error(
    "Name a file, and set MEMORY_API_URL and either MEMORY_API_KEY, or MEMWAL_PRIVATE_KEY with MEMWAL_ACCOUNT_ID",
  );
}

async function call(method, path, body) {
  const url = new URL(MEMORY_API_URL.replace(/\/$/, "") + path);
  for (let attempt = 1; ; attempt++) {
    // Signed inside the loop: a nonce works once.
    const request = { method, target: url.pathname + url.search, body };
    const headers = signs
      ? signedHeaders(MEMWAL_PRIVATE_KEY, MEMWAL_ACCOUNT_ID, request)
      : { authorization: `Bearer ${MEMORY_API_KEY.trim()}` };
    headers["content-type"] = "application/json";
    const reply = await fetch(url, { method, headers, body, redirect: "error" });
    const [text, wait] = [await reply.text(), reply.headers.get("retry-after")];
    if (reply.ok) return JSON.parse(text);
    if (!wait || attempt === 5) throw new Error(`${reply.status} ${text}`);
    await sleep(wait * 1000);
  }
}

const holder = signs
  ? await call("POST", "/api/stats", '{"namespace":"default"}')
  : await call("GET", "/v1/auth/token/validate");
const owner = holder.owner ?? holder.team_id ?? holder.owner_id;
const saved = existsSync(file) ? JSON.parse(readFileSync(file)) : { owner, memories: [] };
if (saved.owner !== owner) throw new Error(`${file} is not a copy of ${owner}`);
const memories = new Map(saved.memories.map((memory) => [memory.memory_id, memory]));

let cursor = saved.cursor;
let beginsWalk = true;
for (;;) {
  const after = cursor ? `&updated_after=${cursor}` : "";
  const page = await call("GET", `/v1/owners/${owner}/memories?limit=500${after}`);
  if (page.must_resync) {
    memories.clear();
    [cursor, beginsWalk] = [null, true];
    continue;
  }
  for (const memory of page.memories) memories.set(memory.memory_id, memory);
  for (const { memory_id } of page.deleted) memories.delete(memory_id);
  cursor = page.next_cursor ?? cursor;
  // A row that changes mid-walk falls to the next walk, so stop only after a walk of one page.
  if (beginsWalk && !page.has_more) break;
  beginsWalk = !page.has_more;
}

// The copy and its cursor are saved together, or not at all.
writeFileSync(`${file}.new`, JSON.stringify({ owner, cursor, memories: [...memories.values()] }));
renameSync(`${file}.new`, file);
console.log(`${memories.size} memories`);
