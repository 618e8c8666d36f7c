// Signs in to the server at argv[2] with the official client, and prints what its calls gave.
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";

const [url, revision, ndaProject] = process.argv.slice(2);
const redirectUrl = "http://127.0.0.1/callback"; // never fetched: the code is read from the redirect
const saved = {};
const authProvider = {
  redirectUrl,
  clientMetadata: {
    client_name: "interop",
    redirect_uris: [redirectUrl],
    grant_types: ["authorization_code", "refresh_token"],
    token_endpoint_auth_method: "none",
  },
  clientInformation: () => saved.client,
  saveClientInformation: (client) => void (saved.client = client),
  tokens: () => saved.tokens,
  saveTokens: (tokens) => void (saved.tokens = tokens),
  codeVerifier: () => saved.verifier,
  saveCodeVerifier: (verifier) => void (saved.verifier = verifier),
  discoveryState: () => saved.discovery,
  saveDiscoveryState: (discovery) => void (saved.discovery = discovery),
  async redirectToAuthorization(address) {
    const response = await fetch(address, { redirect: "manual" });
    saved.answer = new URL(response.headers.get("location")).searchParams;
  },
};

async function connect() {
  const mode = revision === "legacy" ? "legacy" : { pin: revision };
  const client = new Client({ name: "interop", version: "1" }, { versionNegotiation: { mode } });
  const transport = new StreamableHTTPClientTransport(new URL(url), { authProvider });
  try {
    await client.connect(transport);
    return client;
  } catch (error) {
    if (!(error instanceof UnauthorizedError) || saved.tokens) throw error;
    await transport.finishAuth(saved.answer);
    return connect();
  }
}

const client = await connect();
const call = (name, args) => client.callTool({ name: `altifigence.${name}`, arguments: args });
const { tools } = await client.listTools();
const created = await call("projects.create", { name: "From TypeScript" });
const refusal = await call("workspace.files.list", { projectId: ndaProject });
console.log(JSON.stringify({ revision: client.getNegotiatedProtocolVersion(), tools: tools.length, created, refusal }));
await client.close();
