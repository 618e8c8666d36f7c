/** A one-branch Git model: the saved files are the working tree, and each commit holds a whole tree. */
import { createHash } from "node:crypto";
import { z } from "zod";
import { chunkEnd, fingerprint, KiB, limit, need, pageAt, path, sha256, timestamp, utf8Text } from "../common.ts";
import { workspaceTool } from "../guard.ts";
import { type Blob, perProject, type Project, sorted, type Tree } from "../store.ts";
import { checkStorage, isBinary } from "./files.ts";

const BRANCH = "trunk";
const CHUNK_UNITS = 8192;
const NOTHING: Tree = new Map();

export interface Commit {
  hash: string;
  parent: Commit | undefined;
  tree: Tree;
  author: string;
  authoredAt: string;
  message: string;
}

export const repository = perProject(() => ({
  headHash: "",
  index: new Map<string, Blob>(),
  commits: new Map<string, Commit>(),
  remoteRefs: new Map<string, string>(),
}));
export const head = (project: Project) => findCommit(project, repository(project).headHash);

export function makeCommit(parent: Commit | undefined, tree: Tree, author: string, message: string): Commit {
  const authoredAt = timestamp();
  const identity = [
    parent?.hash,
    sorted(tree).map(([name, file]) => [name, file.version]),
    author,
    authoredAt,
    message,
  ];
  return {
    hash: createHash("sha1").update(JSON.stringify(identity)).digest("hex"),
    parent,
    tree,
    author,
    authoredAt,
    message,
  };
}

/** A commit and its ancestors, newest first. */
export function ancestry(tip: Commit): Commit[] {
  const line = [];
  for (let commit: Commit | undefined = tip; commit; commit = commit.parent) line.push(commit);
  return line;
}

function record(project: Project, author: string, message: string): Commit {
  const state = repository(project);
  const commit = makeCommit(state.commits.get(state.headHash), new Map(state.index), author, message);
  state.commits.set(commit.hash, commit);
  state.headHash = commit.hash;
  return commit;
}

export function initRepository(project: Project) {
  repository(project).index = new Map(project.files);
  record(project, "Workspace service", "Start the project");
}

function findCommit(project: Project, hash: string): Commit {
  const commit = repository(project).commits.get(hash);
  need(commit, "NO_SUCH_COMMIT", "The repository has no such commit.");
  return commit;
}

const pathsOf = (...trees: Tree[]) => [...new Set(trees.flatMap((tree) => [...tree.keys()]))].sort();

function change(before: Tree, after: Tree, name: string) {
  if (before.get(name)?.version === after.get(name)?.version) return null;
  return !before.has(name) ? "added" : after.has(name) ? "modified" : "deleted";
}

function changes(before: Tree, after: Tree) {
  return pathsOf(before, after)
    .map((name) => ({ path: name, change: change(before, after, name) }))
    .filter((entry) => entry.change);
}

function summarize({ hash, parent, author, authoredAt, message }: Commit) {
  const cut = (value: string) => [...value].slice(0, 1024).join("");
  const subject = message.split("\n", 1)[0]!;
  return {
    hash,
    parents: parent ? [parent.hash] : [],
    author: cut(author),
    authorTruncated: cut(author) !== author,
    subject: cut(subject),
    subjectTruncated: cut(subject) !== subject,
    authoredAt,
  };
}

/** The budget leaves room for the rest of the reply within 32 KiB. */
function metadataPage(entries: object[], start: number, headHash: string) {
  return { ...pageAt(entries, start, 50, 24 * KiB), offset: start, snapshotSha256: fingerprint([headHash, entries]) };
}

function twoSides(before: Tree, after: Tree, name: string, start: number) {
  need(before.has(name) || after.has(name), "NO_SUCH_FILE", "Neither side has this path.");
  const files = [before.get(name), after.get(name)];
  const texts = files.map((file) => (file && !isBinary(file.bytes) ? file.bytes.toString() : ""));
  const { end, next } = chunkEnd(texts, start, CHUNK_UNITS);
  const [base, target] = files.map((file, side) =>
    file
      ? {
          text: texts[side]!.slice(start, end),
          length: texts[side]!.length,
          sha256: file.version,
          binary: isBinary(file.bytes),
        }
      : null,
  );
  return { path: name, base, target, offset: start, nextOffset: next };
}

function copyToIndex(project: Project, source: Tree, paths: string[]) {
  const { index } = repository(project);
  const known = new Set(pathsOf(project.files, index, head(project).tree));
  need(
    paths.every((name) => known.has(name)),
    "NO_SUCH_FILE",
    "A path is neither saved nor tracked.",
  );
  for (const name of paths) {
    const file = source.get(name);
    if (file) index.set(name, file);
    else index.delete(name);
  }
  return { indexUpdated: true };
}

const read = { scope: "read", needs: "viewer" } as const;
const write = { scope: "write", needs: "editor" } as const;
const hash = z.string().regex(/^[0-9a-f]{40}$/);
const offset = z.int().min(0).max(16_777_216).default(0);
const paths = z.array(path).min(1).max(100);

export const gitTools = [
  workspaceTool(
    "git.status",
    { ...read, summary: "List staged and unstaged changes.", input: { offset } },
    (project, args) => {
      const { index } = repository(project);
      const { tree, hash } = head(project);
      const entries = pathsOf(tree, index, project.files)
        .map((name) => ({
          path: name,
          index: change(tree, index, name),
          worktree: index.has(name) || !project.files.has(name) ? change(index, project.files, name) : "untracked",
        }))
        .filter((entry) => entry.index || entry.worktree);
      return { branch: BRANCH, head: hash, ...metadataPage(entries, args.offset, hash) };
    },
  ),

  workspaceTool(
    "git.history",
    {
      ...read,
      summary: "List commits, newest first.",
      input: { limit: limit(50, 100), offset: z.int().min(0).max(10_000).default(0), path: path.optional() },
    },
    (project, args) => {
      const touches = ({ parent, tree }: Commit) =>
        changes(parent?.tree ?? NOTHING, tree).some((entry) => `${entry.path}/`.startsWith(`${args.path}/`));
      const log = ancestry(head(project));
      return pageAt((args.path ? log.filter(touches) : log).map(summarize), args.offset, args.limit);
    },
  ),

  workspaceTool("git.refs", { ...read, summary: "List references.", input: { offset } }, (project, args) => {
    const { hash } = head(project);
    const refs = [[`refs/heads/${BRANCH}`, hash], ...repository(project).remoteRefs];
    return metadataPage(
      refs.map(([name, target]) => ({ name, hash: target })),
      args.offset,
      hash,
    );
  }),

  workspaceTool(
    "git.commit.get",
    {
      ...read,
      summary: "Show a commit. Its files and its body page apart.",
      input: { hash, offset, bodyOffset: offset },
    },
    (project, args) => {
      const commit = findCommit(project, args.hash);
      const body = commit.message.replace(/^[^\n]*\n*/, "");
      const { end, next } = chunkEnd([body], args.bodyOffset, CHUNK_UNITS);
      return {
        commit: summarize(commit),
        body: body.slice(args.bodyOffset, end),
        bodyOffset: args.bodyOffset,
        nextBodyOffset: next,
        bodyLength: body.length,
        bodySha256: sha256(body),
        ...metadataPage(changes(commit.parent?.tree ?? NOTHING, commit.tree), args.offset, commit.hash),
      };
    },
  ),

  workspaceTool(
    "git.commit.file",
    { ...read, summary: "Read a file before and after a commit.", input: { hash, path, offset } },
    (project, args) => {
      const { parent, tree } = findCommit(project, args.hash);
      return twoSides(parent?.tree ?? NOTHING, tree, args.path, args.offset);
    },
  ),

  workspaceTool("git.worktrees", { ...read, summary: "List worktrees.", input: {} }, (project) => ({
    items: [{ path: ".", branch: BRANCH, head: head(project).hash, primary: true }],
  })),

  workspaceTool(
    "git.diff",
    {
      ...read,
      summary: "Read both sides of a staged or unstaged change.",
      input: { path, staged: z.boolean(), offset },
    },
    (project, args) => {
      const { index } = repository(project);
      return args.staged
        ? twoSides(head(project).tree, index, args.path, args.offset)
        : twoSides(index, project.files, args.path, args.offset);
    },
  ),

  workspaceTool("git.stage", { ...write, summary: "Stage files.", input: { paths } }, (project, args) =>
    copyToIndex(project, project.files, args.paths),
  ),

  workspaceTool("git.unstage", { ...write, summary: "Unstage files.", input: { paths } }, (project, args) =>
    copyToIndex(project, head(project).tree, args.paths),
  ),

  workspaceTool(
    "git.commit",
    { ...write, summary: "Commit what is staged.", input: { message: utf8Text(4096) } },
    (project, { message }, { user }) => {
      need(message.trim(), "BAD_INPUT", "The message is blank.");
      need(changes(head(project).tree, repository(project).index).length, "NOTHING_STAGED", "Stage a change first.");
      checkStorage(project);
      return { commit: summarize(record(project, user.id, message)) };
    },
  ),
];
