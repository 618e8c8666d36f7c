/** Literal search and replace over saved files. */
import { isUtf8 } from "node:buffer";
import { z } from "zod";
import {
  cursor,
  decodeCursor,
  digest,
  encodeCursor,
  fingerprint,
  limit,
  MiB,
  need,
  pageAt,
  path,
  text,
} from "../common.ts";
import { workspaceTool } from "../guard.ts";
import { type Blob, blob, type Project, sorted } from "../store.ts";
import { checkContent, checkManifest, checkStorage } from "./files.ts";

const query = text.min(1).max(4096);

export function checkVolume(files: Blob[]) {
  const bytes = files.reduce((sum, file) => sum + file.bytes.length, 0);
  need(files.length <= 500 && bytes <= 16 * MiB, "TOO_MUCH_INPUT", "At most 500 files and 16 MiB can be examined.");
}

/** Up to `count` matches, from an offset in one of the files onwards. */
function findMatches(
  files: [string, Blob][],
  needle: string,
  [firstFile = 0, firstOffset = 0]: number[],
  count: number,
) {
  const matches = [];
  for (const [index, [name, file]] of files.entries()) {
    if (index < firstFile) continue;
    const content = file.bytes.toString();
    for (
      let at = content.indexOf(needle, index === firstFile ? firstOffset : 0);
      at >= 0;
      at = content.indexOf(needle, at + needle.length)
    ) {
      const excerpt = content
        .slice(at, at + 120)
        .split("\n", 1)[0]!
        .toWellFormed();
      matches.push({ path: name, fileVersion: file.version, span: { start: at, end: at + needle.length }, excerpt });
      if (matches.length === count) return matches;
    }
  }
  return matches;
}

function planReplacement(
  project: Project,
  target: { path: string; fileVersion: string },
  needle: string,
  replacement: string,
) {
  const file = project.files.get(target.path);
  const untouched = (outcome: string) => ({ path: target.path, outcome, replacements: 0, result: undefined });
  if (file?.version !== target.fileVersion) return untouched("conflict");
  if (!isUtf8(file.bytes)) return untouched("skipped");
  // Split and join, since String.replaceAll would expand dollar signs.
  const pieces = file.bytes.toString().split(needle);
  const replacements = pieces.length - 1;
  if (!replacements) return untouched("unchanged");
  const size = file.bytes.length + replacements * (Buffer.byteLength(replacement) - Buffer.byteLength(needle));
  need(size <= MiB, "FILE_TOO_LARGE", "A resulting file would exceed 1 MiB.");
  const result = blob(Buffer.from(pieces.join(replacement)));
  checkContent(target.path, result);
  return { path: target.path, outcome: "written", replacements, result };
}

export const searchTools = [
  workspaceTool(
    "search",
    {
      summary: "Find literal text. Spans count UTF-16 units from the start of the file.",
      scope: "read",
      needs: "viewer",
      input: {
        manifestVersion: digest,
        query,
        paths: z.array(path).min(1).max(500).optional(),
        cursor,
        limit: limit(25, 50),
      },
    },
    (project, args) => {
      checkManifest(project, args.manifestVersion);
      const covered = sorted(project.files).filter(
        ([name]) => args.paths?.some((wanted) => `${name}/`.startsWith(`${wanted}/`)) ?? true,
      );
      checkVolume(covered.map(([, file]) => file));
      const readable = covered.filter(([, file]) => isUtf8(file.bytes));
      const search = fingerprint([args.manifestVersion, args.query, args.paths]);
      const start = args.cursor ? decodeCursor(search, args.cursor).split(":").map(Number) : [];
      const matches = findMatches(readable, args.query, start, args.limit + 1);
      const { items } = pageAt(matches, 0, args.limit);
      const next = matches[items.length];
      return {
        manifestVersion: args.manifestVersion,
        items,
        nextCursor: next
          ? encodeCursor(search, `${readable.findIndex(([name]) => name === next.path)}:${next.span.start}`)
          : null,
        coverage: { searchedFiles: readable.length, nonUtf8Files: covered.length - readable.length },
      };
    },
  ),

  workspaceTool(
    "search.replace",
    {
      summary: "Replace literal text in the named files. Check every receipt.",
      scope: "write",
      needs: "editor",
      input: {
        manifestVersion: digest,
        query,
        replacement: text.max(MiB),
        files: z
          .array(z.strictObject({ path, fileVersion: digest }))
          .min(1)
          .max(50),
      },
    },
    (project, { manifestVersion, query, replacement, files }) => {
      checkManifest(project, manifestVersion);
      need(new Set(files.map((file) => file.path)).size === files.length, "BAD_INPUT", "A file is named twice.");
      checkVolume(files.flatMap((file) => project.files.get(file.path) ?? []));
      // Every limit is checked before the first write, so a refusal changes nothing.
      const plans = files.map((file) => planReplacement(project, file, query, replacement));
      need(
        plans.reduce((sum, plan) => sum + plan.replacements, 0) <= 1000,
        "TOO_MANY_MATCHES",
        "At most 1,000 matches can be replaced.",
      );
      checkStorage(project);
      const receipts = plans.map(({ result, ...receipt }) => {
        if (result) project.put(receipt.path, result);
        return { ...receipt, fileVersion: project.files.get(receipt.path)?.version ?? null };
      });
      const complete = receipts.every(({ outcome }) => outcome === "written" || outcome === "unchanged");
      return { receipts, finalCheck: { complete, manifestVersion: project.manifestVersion } };
    },
  ),
];
