/** Terminals on a virtual shell. */
import { randomUUID } from "node:crypto";
import { z } from "zod";
import { cursor, decodeCursor, encodeCursor, KiB, need, utf8Text, uuid } from "../common.ts";
import { workspaceTool } from "../guard.ts";
import { PROMPT, runLine } from "../shell.ts";
import type { Connection, Project } from "../store.ts";
import { activeTerminals, checkOnline, recordActivity, runtime } from "./runtime.ts";

/** A read gives at most 32 frames, so this size keeps it within 64 KiB. */
const FRAME_BYTES = 2 * KiB;
const RETAINED_FRAMES = 256;

class Terminal {
  frames: Buffer[] = [];
  dropped = 0;
  typed = "";

  constructor(
    readonly owner: Connection,
    readonly name: string,
    readonly generation: number,
    public cols: number,
    public rows: number,
  ) {}

  print(output: string) {
    const bytes = Buffer.from(output.replaceAll("\n", "\r\n"));
    for (let at = 0; at < bytes.length; at += FRAME_BYTES)
      this.frames.push(Buffer.from(bytes.subarray(at, at + FRAME_BYTES)));
    this.dropped += this.frames.splice(0, this.frames.length - RETAINED_FRAMES).length;
  }

  /** Echoes the input and runs each line that it completes. */
  type(data: string, project: Project) {
    const lines = data.split(/\r\n|\r|\n/);
    const unfinished = lines.pop()!;
    let output = "";
    for (const line of lines) {
      output += `${line}\n`;
      output +=
        runLine(this.typed + line, { files: project.files, cols: this.cols, rows: this.rows }, output.length) + PROMPT;
      this.typed = "";
    }
    this.typed = (this.typed + unfinished).slice(0, 64 * KiB);
    this.print(output + unfinished);
  }
}

function ownTerminal(project: Project, sessionId: string, connection: Connection): Terminal {
  checkOnline(project);
  const terminal = runtime(project).terminals.get(sessionId);
  const isOwn =
    terminal instanceof Terminal && terminal.owner === connection && terminal.generation === project.generation;
  need(isOwn, "NO_SUCH_TERMINAL", "This connection has no such open terminal.");
  return terminal;
}

const action = { scope: "execute", needs: "editor" } as const;
const size = { cols: z.int().min(2).max(500), rows: z.int().min(1).max(200) };

export const terminalsTools = [
  workspaceTool(
    "terminal.open",
    {
      ...action,
      summary: "Open a shell in the workspace directory.",
      input: { name: z.string().regex(/^[A-Za-z0-9_-]{1,64}$/), ...size },
    },
    (project, { name, cols, rows }, connection) => {
      checkOnline(project);
      need(activeTerminals(project).length < 4, "TOO_MANY_TERMINALS", "A project has at most four terminals.");
      need(
        activeTerminals(project).every((other) => other.name !== name),
        "TERMINAL_NAME_TAKEN",
        "An open terminal has this name.",
      );
      const sessionId = randomUUID();
      const terminal = new Terminal(connection, name, project.generation, cols, rows);
      terminal.print(PROMPT);
      runtime(project).terminals.set(sessionId, terminal);
      recordActivity(project);
      return { terminal: { sessionId, name, cols, rows } };
    },
  ),

  workspaceTool(
    "terminal.read",
    {
      summary: "Read the output so far, as base64 frames.",
      scope: "read",
      needs: "editor",
      input: { sessionId: uuid, cursor },
    },
    (project, args, connection) => {
      const { frames, dropped } = ownTerminal(project, args.sessionId, connection);
      const wanted = args.cursor === undefined ? 0 : Number(decodeCursor(args.sessionId, args.cursor));
      need(
        Number.isInteger(wanted) && wanted <= dropped + frames.length,
        "BAD_CURSOR",
        "This cursor is past the output.",
      );
      const first = Math.max(wanted, dropped);
      const page = frames.slice(first - dropped, first - dropped + 32);
      return {
        frames: page.map((frame, index) => ({ seq: first + index, base64: frame.toString("base64") })),
        nextCursor: encodeCursor(args.sessionId, String(first + page.length)),
        hasMore: first + page.length < dropped + frames.length,
        outputLost: wanted < dropped,
      };
    },
  ),

  workspaceTool(
    "terminal.write",
    { ...action, summary: "Type into a terminal.", input: { sessionId: uuid, data: utf8Text(16 * KiB) } },
    (project, { sessionId, data }, connection) => {
      ownTerminal(project, sessionId, connection).type(data, project);
      recordActivity(project);
      return { acceptedBytes: Buffer.byteLength(data) };
    },
  ),

  workspaceTool(
    "terminal.resize",
    { ...action, summary: "Resize a terminal.", input: { sessionId: uuid, ...size } },
    (project, { sessionId, cols, rows }, connection) => {
      Object.assign(ownTerminal(project, sessionId, connection), { cols, rows });
      return { terminal: { sessionId, cols, rows } };
    },
  ),

  workspaceTool(
    "terminal.close",
    { ...action, summary: "Close a terminal for good.", input: { sessionId: uuid } },
    (project, { sessionId }, connection) => {
      ownTerminal(project, sessionId, connection);
      runtime(project).terminals.delete(sessionId);
      return { closed: true };
    },
  ),
];
