/** A project's diagnostics history. */
import { z } from "zod";
import { cursor, fingerprint, jsonSize, limit, pageAfter, PAYLOAD_BUDGET, text, timestamp, uuid } from "../common.ts";
import { workspaceTool } from "../guard.ts";
import { perProject, type Project } from "../store.ts";

const RETENTION_MS = 30 * 24 * 60 * 60 * 1000;
const SECRETS = /\bBearer\s+[\w.~+/=-]{8,}|\b(?:gh[pousr]_|glpat-|sk-)[\w-]{16,}|\bAKIA[A-Z0-9]{16}\b/g;

const level = z.enum(["trace", "notice", "warning", "error"]);
const label = text.min(1).max(100);
const entry = z.strictObject({
  id: uuid,
  occurredAt: z.iso.datetime({ offset: true }).max(40),
  level,
  origin: label,
  code: label,
  message: text.min(1).max(2000),
});

type Saved = z.output<typeof entry> & { sequence: number; receivedAt: string };

/** `records` is oldest first. `content` is the fingerprint of the entry as it was sent, before redaction. */
const histories = perProject(() => ({
  highWatermark: 0,
  records: new Map<string, { content: string; saved: Saved }>(),
}));

function history(project: Project) {
  const { records } = histories(project);
  for (const [id, { saved }] of records) {
    if (records.size <= 2000 && Date.now() - Date.parse(saved.receivedAt) < RETENTION_MS) break;
    records.delete(id);
  }
  return histories(project);
}

export const diagnosticsTools = [
  workspaceTool(
    "diagnostics.list",
    {
      summary: "Search diagnostics, newest first.",
      scope: "read",
      needs: "viewer",
      input: {
        limit: limit(30, 40),
        cursor,
        query: text.max(2000).optional(),
        level: level.optional(),
        code: label.optional(),
      },
    },
    (project, args) => {
      const { records, highWatermark } = history(project);
      const query = args.query?.toLowerCase() ?? "";
      const matches = [...records.values()]
        .map(({ saved }) => saved)
        .filter(
          ({ level, code, message }) =>
            (args.level ?? level) === level && (args.code ?? code) === code && message.toLowerCase().includes(query),
        );
      const newestFirst = (saved: Saved) => String(Number.MAX_SAFE_INTEGER - saved.sequence);
      return { ...pageAfter("diagnostics", matches, newestFirst, args.cursor, args.limit), highWatermark };
    },
  ),

  workspaceTool(
    "diagnostics.append",
    {
      summary: "Add diagnostics. An id is stored once.",
      scope: "write",
      needs: "editor",
      input: { entries: z.array(entry).min(1).max(20) },
    },
    (project, { entries }) => {
      const log = history(project);
      const stored = new Set<Saved>();
      const conflicting = new Set<string>();
      for (const sent of entries) {
        const content = fingerprint(sent);
        if (!log.records.has(sent.id)) {
          const message = sent.message.replace(SECRETS, "[redacted]");
          log.records.set(sent.id, {
            content,
            saved: { ...sent, message, sequence: ++log.highWatermark, receivedAt: timestamp() },
          });
        }
        const record = log.records.get(sent.id)!;
        if (record.content === content) stored.add(record.saved);
        else conflicting.add(sent.id);
      }
      // Twenty messages outside ASCII can outgrow a response; the caller has them already.
      const fits = jsonSize([...stored]) <= PAYLOAD_BUDGET;
      return {
        stored: [...stored].map((saved) => (fits ? saved : { ...saved, message: undefined })),
        conflictingIds: [...conflicting],
      };
    },
  ),

  workspaceTool(
    "diagnostics.delete",
    {
      summary: "Delete diagnostics up to an observed highWatermark.",
      scope: "write",
      needs: "owner",
      input: { throughSequence: z.int().min(0) },
    },
    (project, { throughSequence }) => {
      const { records } = history(project);
      const before = records.size;
      for (const [id, { saved }] of records) if (saved.sequence <= throughSequence) records.delete(id);
      return { purged: before - records.size };
    },
  ),
];
