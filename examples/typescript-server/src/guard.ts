/** The checks around every tool. A topic declares its tools with one of the three builders and never repeats these. */
import { z } from "zod";
import { need, parse, Problem, uuid } from "./common.ts";
import { canSee, type Connection, isAdministrator, type Project, projects, type Scope, type User } from "./store.ts";

const CALLS_PER_MINUTE = 30_000;

/** Where a test build may interfere with a call: see faults.ts. */
export type Point = "request" | "before" | "after" | "reply";

export interface Tool {
  name: string;
  summary: string;
  scope: Scope;
  input: z.ZodObject;
  /** Synchronous on purpose: nothing can come between a version check and the write that it guards. */
  call(args: unknown, connection: Connection, reach: (point: Point) => void): object;
}

/** The least standing that a caller needs. A steward is a project owner or an organization administrator. */
type Standing = "observer" | "viewer" | "editor" | "owner" | "steward";
type Args<S extends z.ZodRawShape> = z.output<z.ZodObject<S>>;
type Spec<S> = { summary: string; scope: Scope; input: S };
type ProjectRun<S extends z.ZodRawShape> = (project: Project, args: Args<S>, connection: Connection) => object;

export function hasStanding(user: User, project: Project, standing: Standing): boolean {
  const role = project.members.get(user.id);
  return {
    observer: true,
    viewer: role !== undefined,
    editor: role === "editor" || role === "owner",
    owner: role === "owner",
    steward: role === "owner" || isAdministrator(user),
  }[standing];
}

export const isAvailable = (tool: Tool, { user, tools, scopes }: Connection) =>
  !user.organization.deniedTools.includes(tool.name) && tools.includes(tool.name) && scopes.includes(tool.scope);

export function countRequest(connection: Connection) {
  const now = Date.now();
  if (now - connection.window.start >= 60_000) connection.window = { start: now, calls: 0 };
  if (++connection.window.calls === CALLS_PER_MINUTE + 1) connection.limitedUntil = now + 60_000;
  checkRate(connection);
}

function checkRate(connection: Connection) {
  if (Date.now() < connection.limitedUntil)
    throw new Problem("cloud_rate_limited", "Wait 60 seconds.", { retryAfterSeconds: 60 });
}

function openProject(projectId: string, user: User, standing: Standing): Project {
  const project = projects.get(projectId);
  need(project && canSee(user, project), "NO_SUCH_PROJECT", "No such project is open to this account.");
  need(hasStanding(user, project, standing), "ROLE_TOO_LOW", `This needs ${standing} standing in the project.`);
  need(project.lifecycle === "live" || standing === "observer", "PROJECT_RETIRED", "The project was deleted.");
  return project;
}

function checkProtection(project: Project, generation: number) {
  need(project.nda !== "protected", "NDA_PROJECT_PROTECTED", "The project is under an NDA.");
  need(project.nda !== "unverifiable", "NDA_PROTECTION_UNVERIFIED", "The project's protection cannot be verified.");
  need(project.generation === generation, "GENERATION_SUPERSEDED", "Read the current generation from workspaces.get.");
}

function finalCheck(project: Project, generation: number, connection: Connection) {
  try {
    checkRate(connection);
    checkProtection(project, generation);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    throw new Problem(error.code, `${error.detail} The result is withheld; a change may have been applied.`, {
      ...error.extra,
      withheld: true,
    });
  }
}

/** A tool about the caller's account or organization. */
export function accountTool<S extends z.ZodRawShape>(
  name: string,
  spec: Spec<S>,
  run: (user: User, args: Args<S>) => object,
): Tool {
  const input = z.strictObject(spec.input);
  return {
    ...spec,
    name: `altifigence.${name}`,
    input,
    call(raw, connection, reach) {
      const args = parse(input, raw) as Args<S>;
      reach("before");
      const result = run(connection.user, args);
      reach("after");
      return result;
    },
  };
}

/** A tool that takes `projectId` and is exempt from the NDA guard. */
export function projectTool<S extends z.ZodRawShape>(
  name: string,
  spec: Spec<S> & { needs: Standing },
  run: ProjectRun<S>,
): Tool {
  const input = z.strictObject({ projectId: uuid, ...spec.input });
  return {
    ...spec,
    name: `altifigence.${name}`,
    input,
    call(raw, connection, reach) {
      const args = parse(input, raw) as Args<S> & { projectId: string };
      const project = openProject(args.projectId, connection.user, spec.needs);
      reach("before");
      const result = run(project, args, connection);
      reach("after");
      return result;
    },
  };
}

/** An NDA-guarded `workspace.*` tool. It takes `generation` too, unless it is one of the two hosted reads. */
export function workspaceTool<S extends z.ZodRawShape>(
  name: string,
  spec: Spec<S> & { needs: Standing; hostedRead?: true },
  run: ProjectRun<S>,
): Tool {
  const input = z.strictObject({
    projectId: uuid,
    ...(spec.hostedRead ? {} : { generation: z.int().min(1) }),
    ...spec.input,
  });
  return {
    ...spec,
    name: `altifigence.workspace.${name}`,
    input,
    call(raw, connection, reach) {
      const args = parse(input, raw) as Args<S> & { projectId: string; generation?: number };
      const project = openProject(args.projectId, connection.user, spec.needs);
      const generation = args.generation ?? project.generation;
      checkProtection(project, generation);
      need(
        project.storageState === "mounted",
        "WORKSPACE_NOT_MOUNTED",
        "The workspace is still being allocated. Try again shortly.",
      );
      reach("before");
      const result = run(project, args, connection);
      reach("after");
      finalCheck(project, generation, connection);
      return { ref: { projectId: project.id, generation }, ...result };
    },
  };
}
