// Signs a request with a delegate key, given as the 64 hex digits of its Ed25519 seed.
import { createHash, createPrivateKey, createPublicKey, randomUUID, sign } from "node:crypto";

// Node takes no bare seed. These bytes before one make it a PKCS #8 key.
const PKCS8_PREFIX = "302e020100300506032b657004220420";

export function signedHeaders(seedHex, accountId, request) {
  const { method, target, body = "" } = request;
  const { timestamp = `${Math.floor(Date.now() / 1000)}`, nonce = randomUUID() } = request;
  const der = Buffer.from(PKCS8_PREFIX + seedHex.trim().replace(/^0x/i, ""), "hex");
  const key = createPrivateKey({ key: der, format: "der", type: "pkcs8" });
  const publicKey = createPublicKey(key).export({ format: "der", type: "spki" }).subarray(-32);

  const bodyHash = createHash("sha256").update(body).digest("hex");
  const canonical = [timestamp, method, target, bodyHash, nonce, accountId].join(".");
  return {
    "x-public-key": publicKey.toString("hex"),
    "x-signature": sign(null, Buffer.from(canonical), key).toString("hex"),
    "x-timestamp": timestamp,
    "x-nonce": nonce,
    "x-account-id": accountId,
  };
}
