// A small, correct client for Altifigence Cloud. It supports five tasks, and says so of the others.

import { AskUser, ATTEMPTS, Cloud, type Json, Refused, Uncertain } from "./cloud.js";

const CONFLICTS = ["MANIFEST_CONFLICT", "FILE_VERSION_CONFLICT", "GENERATION_CONFLICT"];

const cloud = new Cloud();

async function projects(): Promise<Json[]> {
  return (await cloud.pages("workspaces.list")).flatMap((page) => page.projects);
}

async function idsOf(name: string): Promise<string[]> {
  return (await projects()).filter((project) => project.name === name).map((project) => project.id);
}

async function idOf(name: string): Promise<string> {
  const ids = await idsOf(name);
  if (ids.length !== 1) throw new AskUser(`There are ${ids.length} projects named ${name}.`);
  return ids[0];
}

async function listing(projectId: string) {
  const pages = await cloud.pages("workspace.files.list", { projectId });
  const paths: string[] = pages.flatMap((page) => page.files).map((file) => file.path);
  return { paths, manifestVersion: pages[0].manifestVersion };
}

/** base64 serves for any file. */
async function read(projectId: string, path: string) {
  const chunks = await cloud.pages("workspace.file.read", { projectId, path, encoding: "base64" }, "offset", "nextOffset");
  const bytes = Buffer.concat(chunks.map((chunk) => Buffer.from(chunk.content, "base64")));
  return { bytes, fileVersion: chunks[0].version, manifestVersion: chunks[0].manifestVersion };
}

/** Each attempt starts from what is saved now, so a colleague's edit stays. */
async function appendLine({ project, path, line }: Json): Promise<void> {
  const projectId = await idOf(project);
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const { generation } = (await cloud.call("workspaces.get", { projectId })).workspace;
    const { paths, manifestVersion } = await listing(projectId);
    const none = { bytes: Buffer.alloc(0), fileVersion: null, manifestVersion };
    const { bytes, ...versions } = paths.includes(path) ? await read(projectId, path) : none;
    const wanted = Buffer.concat([bytes, Buffer.from(`${line}\n`)]);
    const content = { encoding: "base64", content: wanted.toString("base64") };
    try {
      await cloud.call("workspace.file.write", { projectId, generation, path, ...versions, ...content });
    } catch (error) {
      if (error instanceof Refused && CONFLICTS.includes(error.details.code)) continue;
      throw error;
    }
    if ((await read(projectId, path)).bytes.equals(wanted)) return;
    break;
  }
  throw new AskUser(`${path} keeps changing.`);
}

/** Creation is not idempotent, so after a lost reply the list decides. */
async function createProject({ name }: Json): Promise<void> {
  const before = await idsOf(name);
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    try {
      await cloud.call("projects.create", { name });
      return;
    } catch (error) {
      if (!(error instanceof Uncertain)) throw error;
      if ((await idsOf(name)).some((id) => !before.includes(id))) return;
    }
  }
  throw new AskUser("The project could not be created.");
}

const TASKS: Record<string, (task: Json) => Promise<unknown>> = {
  "list-projects": async () => (await projects()).map((project) => project.name),
  "list-files": async ({ project }) => (await listing(await idOf(project))).paths,
  "read-file": async ({ project, path }) => ({ base64: (await read(await idOf(project), path)).bytes.toString("base64") }),
  "append-line": appendLine,
  "create-project": createProject,
};

async function perform(url: string, { token, task }: Json): Promise<Json> {
  if (!Object.hasOwn(TASKS, task.kind)) return { status: "unsupported" };
  try {
    await cloud.connect(url, token);
    return { status: "done", result: await TASKS[task.kind](task) };
  } catch (error) {
    if (error instanceof AskUser) return { status: "asked", message: error.message };
    if (error instanceof Refused) return { status: "failed", message: error.message };
    throw error;
  } finally {
    await cloud.close();
  }
}

const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
console.log(JSON.stringify(await perform(process.argv.at(-1)!, context)));
