/** Hosted reads and file changes. */
import { isUtf8 } from "node:buffer";
import { z } from "zod";
import { byteChunk, chunkEnd, cursor, digest, MiB, need, offset, pageAfter, path, Problem, text } from "../common.ts";
import { workspaceTool } from "../guard.ts";
import { type Blob, blob, type Project } from "../store.ts";

const ANALYSIS_RESULT = /^evolve\/analysis\/results\/([^/]*)\.json$/;
const encoding = z.enum(["utf-8", "base64"]);
const versions = { manifestVersion: digest, fileVersion: digest };

export const isBinary = (bytes: Buffer) => !isUtf8(bytes) || bytes.includes(0);
const describe = (name: string, file: Blob) => ({ path: name, version: file.version, byteLength: file.bytes.length });

export function checkManifest(project: Project, manifestVersion: string) {
  need(
    manifestVersion === project.manifestVersion,
    "MANIFEST_CONFLICT",
    "The saved files have changed. List them again.",
  );
}

export function savedFile(project: Project, name: string): Blob {
  const file = project.files.get(name);
  need(file, "NO_SUCH_FILE", "No file is saved at this path.");
  return file;
}

function currentFile(project: Project, name: string, args: { manifestVersion: string; fileVersion: string }): Blob {
  checkManifest(project, args.manifestVersion);
  const file = savedFile(project, name);
  need(file.version === args.fileVersion, "FILE_CONFLICT", "The file has changed. Read it again.");
  return file;
}

export function isVacant(project: Project, name: string): boolean {
  const collides = (other: string) => other === name || other.startsWith(`${name}/`) || name.startsWith(`${other}/`);
  return ![...project.files.keys()].some(collides);
}

/** What may be kept at a path. Rename and replace obey it too, or they would be a way round it. */
export function checkContent(name: string, file: Blob) {
  const namedHash = ANALYSIS_RESULT.exec(name)?.[1];
  const most = namedHash !== undefined ? 8 * MiB : /\.gds(2|ii)?$/i.test(name) ? 4 * MiB : MiB;
  need(file.bytes.length <= most, "FILE_TOO_LARGE", `A file at this path is at most ${most} bytes.`);
  need(
    (namedHash ?? file.version) === file.version,
    "ANALYSIS_NAME_MISMATCH",
    "An analysis result is named by its content's SHA-256.",
  );
}

export function checkStorage({ organization }: Project) {
  if (organization.storage === "free") return;
  const advice = {
    reason: "The organization's storage is full.",
    advice: "Delete files or projects to free space.",
    planUrl: "https://example.com/plans",
  };
  throw new Problem("STORAGE_LIMIT_EXCEEDED", undefined, organization.storage === "full" ? advice : {});
}

function decode(content: string, sentAs: z.output<typeof encoding>): Buffer {
  const bytes = Buffer.from(content, sentAs);
  if (sentAs === "base64")
    need(bytes.toString("base64") === content, "BAD_INPUT", "content is not padded standard base64.");
  else need(bytes.length <= MiB, "FILE_TOO_LARGE", "utf-8 content is at most 1 MiB.");
  return bytes;
}

function textChunk(bytes: Buffer, start: number) {
  need(bytes.length <= MiB && !isBinary(bytes), "FILE_REQUIRES_BASE64", "Read this file as base64.");
  const whole = bytes.toString();
  const { end, next } = chunkEnd([whole], start, 16_384);
  return { data: whole.slice(start, end), nextOffset: next };
}

export const filesTools = [
  workspaceTool(
    "files.list",
    { summary: "List saved files.", scope: "read", needs: "viewer", hostedRead: true, input: { after: cursor } },
    (project, { after }) => {
      const files = [...project.files].map(([name, file]) => describe(name, file));
      return { ...pageAfter("files", files, (file) => file.path, after, 80), manifestVersion: project.manifestVersion };
    },
  ),

  workspaceTool(
    "file.read",
    {
      summary: "Read a chunk of a file. Offsets count UTF-16 units for utf-8, bytes for base64.",
      scope: "read",
      needs: "viewer",
      hostedRead: true,
      input: { path, offset, encoding: encoding.default("utf-8") },
    },
    (project, args) => {
      const file = savedFile(project, args.path);
      const chunk = (args.encoding === "base64" ? byteChunk : textChunk)(file.bytes, args.offset);
      return {
        ...describe(args.path, file),
        manifestVersion: project.manifestVersion,
        encoding: args.encoding,
        offset: args.offset,
        ...chunk,
      };
    },
  ),

  workspaceTool(
    "file.write",
    {
      summary: "Save a file. fileVersion is null for a new one.",
      scope: "write",
      needs: "editor",
      input: { path, manifestVersion: digest, fileVersion: digest.nullable(), encoding, content: text },
    },
    (project, { path: name, manifestVersion, fileVersion, ...args }) => {
      const file = blob(decode(args.content, args.encoding));
      checkContent(name, file);
      checkManifest(project, manifestVersion);
      if (fileVersion === null) need(isVacant(project, name), "PATH_CONFLICT", "A file or folder is in the way.");
      else currentFile(project, name, { manifestVersion, fileVersion });
      checkStorage(project);
      project.put(name, file);
      return { saved: describe(name, file), manifestVersion: project.manifestVersion };
    },
  ),

  workspaceTool(
    "file.delete",
    { summary: "Delete a file.", scope: "write", needs: "editor", input: { path, ...versions } },
    (project, args) => {
      currentFile(project, args.path, args);
      project.put(args.path, undefined);
      return { removed: { path: args.path }, manifestVersion: project.manifestVersion };
    },
  ),

  workspaceTool(
    "file.rename",
    {
      summary: "Move a file to a vacant path.",
      scope: "write",
      needs: "editor",
      input: { from: path, to: path, ...versions },
    },
    (project, args) => {
      const file = currentFile(project, args.from, args);
      need(isVacant(project, args.to), "PATH_CONFLICT", "A file or folder is in the way.");
      checkContent(args.to, file);
      project.put(args.from, undefined);
      project.put(args.to, file);
      return { saved: describe(args.to, file), manifestVersion: project.manifestVersion };
    },
  ),
];
