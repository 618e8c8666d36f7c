/** The little HTTP that the MCP endpoint and the control API share. */
import type { IncomingMessage, ServerResponse } from "node:http";
import { MiB, Problem } from "./common.ts";

export class HttpProblem extends Problem {
  constructor(
    readonly status: number,
    code: string,
    detail: string,
  ) {
    super(code, detail);
  }
}

export const bearerToken = (request: IncomingMessage) =>
  /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? "")?.[1] ?? "";

export function sendJson(response: ServerResponse, status: number, body: object) {
  const challenge = status === 401 ? { "www-authenticate": 'Bearer error="invalid_token"' } : {};
  response.writeHead(status, { "content-type": "application/json", ...challenge }).end(JSON.stringify(body));
}

/** An oversized body is drained but not kept, so that its sender still gets to read the refusal. */
export async function readBody(request: IncomingMessage): Promise<string> {
  const most = 12 * MiB;
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request) if ((size += chunk.length) <= most) chunks.push(chunk);
  if (size > most) throw new HttpProblem(413, "REQUEST_TOO_LARGE", `A request is at most ${most} bytes.`);
  return Buffer.concat(chunks).toString();
}

export async function readJson(request: IncomingMessage): Promise<unknown> {
  const body = await readBody(request);
  try {
    return JSON.parse(body || "{}");
  } catch {
    throw new HttpProblem(400, "BAD_JSON", "The body is not JSON.");
  }
}
