// Calling Altifigence Cloud: discovery, refusals, lost replies and pages.

import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport, StreamableHTTPError } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { type CallToolResult, ErrorCode, McpError } from "@modelcontextprotocol/sdk/types.js";

export type Json = Record<string, any>;

export const ATTEMPTS = 3;
const PREFIX = "altifigence.";
const RATE_LIMIT_MS = 60_000;

/** Only the user can say how to go on. */
export class AskUser extends Error {}

/** No reply came, so the change may or may not have been applied. Unless it is caught, the user is asked. */
export class Uncertain extends AskUser {}

export class Refused extends Error {
  constructor(readonly details: Json) {
    super(JSON.stringify(details));
  }
}

export class Cloud {
  private readonly client = new Client({ name: "altifigence-example-client", version: "1.0.0" });
  private readonly readOnly = new Map<string, boolean>();

  async connect(url: string, token: string): Promise<void> {
    const requestInit = { headers: { authorization: `Bearer ${token}` } };
    await this.client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
    let cursor: string | undefined;
    do {
      const page = await this.client.listTools({ cursor });
      for (const tool of page.tools) this.readOnly.set(tool.name, tool.annotations?.readOnlyHint === true);
      cursor = page.nextCursor;
    } while (cursor);
  }

  close(): Promise<void> {
    return this.client.close();
  }

  /** Repeats only what is safe to repeat: a read, or a call that the request limit kept from running. */
  async call(tool: string, args: Json = {}): Promise<Json> {
    const name = PREFIX + tool;
    if (!this.readOnly.has(name)) throw new AskUser(`This connection does not offer ${tool}.`);
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      try {
        return await this.send(name, args);
      } catch (error) {
        if (error instanceof Uncertain && this.readOnly.get(name)) continue;
        if (!(error instanceof Refused)) throw error;
        if (error.details.mayHaveApplied) throw new AskUser(`The result of ${tool} was withheld. Please check the project.`);
        if (error.details.code !== "cloud_rate_limited") throw error;
        await sleep(RATE_LIMIT_MS);
      }
    }
    throw new AskUser(`${tool} does not get through.`);
  }

  private async send(name: string, args: Json): Promise<Json> {
    let result: CallToolResult;
    try {
      result = (await this.client.callTool({ name, arguments: args })) as CallToolResult;
    } catch (error) {
      const status = error instanceof StreamableHTTPError ? error.code : undefined;
      if (status === 401) throw new AskUser("Please connect again.");
      if (status === 501) this.readOnly.delete(name);
      const invalid = error instanceof McpError && error.code === ErrorCode.InvalidParams;
      if (invalid || status === 501 || (status && status < 500)) throw new Refused({ status, message: String(error) });
      throw new Uncertain(`${name} got no reply, and may have been applied.`);
    }
    const [first] = result.content;
    if (result.isError) throw new Refused(first?.type === "text" ? JSON.parse(first.text).error : {});
    return result.structuredContent as Json;
  }

  /** All pages or chunks. If a version differs between two of them, they are of two snapshots: start again. */
  async pages(tool: string, args: Json = {}, by = "after", follow = "nextCursor"): Promise<Json[]> {
    const snapshot = (page: Json) => `${page.version} ${page.manifestVersion}`;
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      let page = await this.call(tool, args);
      const pages = [page];
      while (page[follow] !== null && snapshot(page) === snapshot(pages[0])) {
        page = await this.call(tool, { ...args, [by]: page[follow] });
        pages.push(page);
      }
      if (snapshot(page) === snapshot(pages[0])) return pages;
    }
    throw new AskUser(`What ${tool} reads keeps changing.`);
  }
}
