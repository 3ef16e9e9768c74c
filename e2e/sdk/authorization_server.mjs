// A real authorization server with one client, which gets JWTs for the resource that it names.
import Provider from "oidc-provider";

const port = Number(process.argv[2]);
new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    {
      client_id: "planner",
      client_secret: "planner-secret",
      grant_types: ["client_credentials"],
      redirect_uris: [],
      response_types: [],
    },
  ],
  features: {
    clientCredentials: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (_context, audience) => ({ audience, scope: "", accessTokenFormat: "jwt" }),
    },
  },
}).listen(port, "127.0.0.1");
