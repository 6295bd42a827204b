// An OpenID provider on loopback. Its sign-in form takes any claims, as JSON.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const server = createServer();
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const issuer = `http://localhost:${server.address().port}`;
const people = new Map();
const provider = new Provider(issuer, {
  clients: [{ client_id: "memory", client_secret: "s3cret", redirect_uris: [process.argv[2]] }],
  claims: { email: ["email", "email_verified"] },
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, accountId) => ({ accountId, claims: () => people.get(accountId) }),
});
const usual = provider.callback();

server.on("request", async (request, response) => {
  if (!request.url.startsWith("/interaction/")) return usual(request, response);
  if (request.method === "GET") {
    response.setHeader("content-type", "text/html");
    return response.end('<form method="post"><input name="claims" autofocus></form>');
  }
  const claims = JSON.parse(new URLSearchParams(await text(request)).get("claims"));
  people.set(claims.sub, claims);
  const grant = new provider.Grant({ accountId: claims.sub, clientId: "memory" });
  grant.addOIDCScope("openid email");
  const result = { login: { accountId: claims.sub }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
});
console.error("issuer", issuer);
process.stdin.on("end", () => process.exit()).resume();
