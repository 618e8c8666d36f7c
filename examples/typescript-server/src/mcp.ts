/** The MCP endpoint: stateless Streamable HTTP, one SDK server for each request. */
import type { IncomingMessage, ServerResponse } from "node:http";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import * as mcp from "@modelcontextprotocol/sdk/types.js";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";
import { z } from "zod";
import { tools } from "./catalogue.ts";
import { jsonSize, KiB, need, Problem } from "./common.ts";
import { armFaults } from "./faults.ts";
import { countRequest, isAvailable, type Tool } from "./guard.ts";
import { bearerToken, HttpProblem, readJson } from "./http.ts";
import { type Connection, connections } from "./store.ts";

const jsonSchemaValidator = new AjvJsonSchemaValidator();
const listings = [...tools.values()].map((tool) => ({
  tool,
  listing: {
    name: tool.name,
    description: tool.summary,
    inputSchema: z.toJSONSchema(tool.input, { io: "input" }) as mcp.Tool["inputSchema"],
  },
}));

/** The JSON is repeated as text only while both copies fit in a 128 KiB message. */
function toResult(payload: object): mcp.CallToolResult {
  const withText = (text: string) => ({
    structuredContent: { ...payload },
    content: [{ type: "text" as const, text }],
  });
  const full = withText(JSON.stringify(payload));
  return jsonSize(full) <= 127 * KiB ? full : withText("The result is in structuredContent.");
}

function callTool(tool: Tool, args: Record<string, unknown>, connection: Connection): mcp.CallToolResult {
  const reach = armFaults(
    tool.name,
    typeof args.projectId === "string" ? args.projectId.toLowerCase() : "",
    connection,
  );
  try {
    reach("request");
    countRequest(connection);
    need(
      isAvailable(tool, connection),
      "TOOL_NOT_GRANTED",
      "The scope, the consent or the organization's permission is missing.",
    );
    return toResult(tool.call(args, connection, reach));
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    return { ...toResult({ problem: { code: error.code, detail: error.detail, ...error.extra } }), isError: true };
  } finally {
    reach("reply");
  }
}

function serverFor(connection: Connection): Server {
  const server = new Server(
    { name: "altifigence-example", version: "1.0.0" },
    { capabilities: { tools: {} }, jsonSchemaValidator },
  );
  server.setRequestHandler(mcp.ListToolsRequestSchema, () => ({
    tools: listings.filter(({ tool }) => isAvailable(tool, connection)).map(({ listing }) => listing),
  }));
  server.setRequestHandler(mcp.CallToolRequestSchema, ({ params }) => {
    const tool = tools.get(params.name);
    if (!tool) throw new mcp.McpError(mcp.ErrorCode.InvalidParams, `Unknown tool: ${params.name.slice(0, 128)}`);
    return callTool(tool, params.arguments ?? {}, connection);
  });
  return server;
}

function callsProjectTool(message: unknown): boolean {
  const name = mcp.CallToolRequestSchema.safeParse(message).data?.params.name ?? "";
  return tools.has(name) && /^altifigence\.(workspace|project)/.test(name);
}

function authenticate(request: IncomingMessage): Connection {
  const connection = connections.get(bearerToken(request));
  if (!connection) throw new HttpProblem(401, "invalid_token", "Send a valid bearer token.");
  return connection;
}

export async function handleMcp(request: IncomingMessage, response: ServerResponse) {
  const connection = authenticate(request);
  if (request.method !== "POST")
    throw new HttpProblem(405, "POST_ONLY", "This server keeps no session and no event stream.");
  const body = await readJson(request);
  // The contract fixes the HTTP status here, so this check comes before the SDK takes over the response.
  if (connection.legacy && [body].flat().some(callsProjectTool)) {
    throw new HttpProblem(401, "cloud_reauthorization_required", "Connect again; a refresh does not help.");
  }
  const server = serverFor(connection);
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined, enableJsonResponse: true });
  response.on("close", () => void server.close());
  await server.connect(transport);
  await transport.handleRequest(request, response, body);
}
