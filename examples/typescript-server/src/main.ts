import { renameSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { parseArgs } from "node:util";
import { tools } from "./catalogue.ts";
import { Problem } from "./common.ts";
import { controlToken, handleControl } from "./control.ts";
import { HttpProblem, sendJson } from "./http.ts";
import { handleKeyForm } from "./key-form.ts";
import { handleMcp } from "./mcp.ts";
import { addUser, connect, SCOPES, site } from "./store.ts";

const { values: options } = parseArgs({
  options: { port: { type: "string", default: "8780" }, info: { type: "string" } },
});

async function route(request: IncomingMessage, response: ServerResponse) {
  if ((request.headers.origin ?? site.origin) !== site.origin)
    throw new HttpProblem(403, "FOREIGN_ORIGIN", "Other sites may not call this server.");
  const { pathname } = new URL(request.url ?? "/", site.origin);
  if (pathname === "/mcp") return handleMcp(request, response);
  if (pathname.startsWith("/control/")) return handleControl(request, response, pathname.slice("/control/".length));
  if (pathname.startsWith("/key-form/")) return handleKeyForm(request, response, pathname.slice("/key-form/".length));
  throw new HttpProblem(404, "NOT_FOUND", "The MCP endpoint is /mcp.");
}

const server = createServer({ keepAliveTimeout: 120_000 }, (request, response) =>
  route(request, response).catch((error: unknown) => {
    if (error instanceof Problem)
      return sendJson(response, error instanceof HttpProblem ? error.status : 400, {
        error: error.code,
        detail: error.detail,
      });
    console.error(error);
    if (response.headersSent) response.destroy();
    else sendJson(response, 500, { error: "INTERNAL_ERROR" });
  }),
);

server.listen(Number(options.port), "127.0.0.1", () => {
  site.origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const owner = connect(addUser(undefined, "owner"), SCOPES, [...tools.keys()]);
  const info = JSON.stringify(
    { url: `${site.origin}/mcp`, controlUrl: `${site.origin}/control`, controlToken, tokens: { owner } },
    null,
    2,
  );
  if (!options.info) return console.log(info);
  writeFileSync(`${options.info}.partial`, info, { mode: 0o600 });
  renameSync(`${options.info}.partial`, options.info);
});

process.on("SIGTERM", () => process.exit(0));
