// A real OIDC provider at which any name signs in with any password: identity_provider.mjs ADDRESS PORT ISSUER SIGN_IN_URL
// It also serves a client's metadata document, and prints each token that it issues.
import Provider from "oidc-provider";

const [address, port, issuer, signIn] = process.argv.slice(2);
const client = (id, redirect) => ({
  client_id: id,
  client_secret: "client-secret",
  grant_types: ["authorization_code", "refresh_token"],
  redirect_uris: [`${signIn}${redirect}`],
});
const provider = new Provider(issuer, {
  clients: [client("mcp", "/callback"), client("notes", "/callback/notes")],
  claims: { email: ["email"], profile: ["groups"] },
  rotateRefreshToken: true,
  findAccount: (_context, sub) => ({
    accountId: sub,
    claims: () => ({ sub, email: `${sub}@example.com`, groups: sub === "guest" ? [] : ["staff"] }),
  }),
});
provider.proxy = true;
provider.use(async (context, next) => {
  context.req.headers["x-forwarded-proto"] = new URL(issuer).protocol.slice(0, -1);
  if (context.path === "/client.json") {
    context.body = { client_id: `${issuer}/client.json`, client_name: "Described", redirect_uris: ["http://127.0.0.1/back"] };
    return;
  }
  await next();
  // Its own pages would fetch a font from the internet.
  if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*\);/, "");
  for (const token of [context.body?.access_token, context.body?.refresh_token]) {
    if (token) console.log(JSON.stringify({ issued: token }));
  }
});
provider.listen(Number(port), address);
