/** Faults of the control API: on the Nth call that matches, at this point, do this. */
import { z } from "zod";
import { path, uuid } from "./common.ts";
import type { Point } from "./guard.ts";
import { blob, type Connection, projects } from "./store.ts";

export const faultSchema = z
  .strictObject({
    tool: z.string().default("*"),
    projectId: uuid.optional(),
    userId: uuid.optional(),
    nth: z.int().min(1).default(1),
    times: z.int().min(1).default(1),
    point: z.enum(["request", "before", "after", "reply"]),
    action: z.enum(["change-file", "raise-generation", "protect-nda", "unverify-nda", "rate-limit"]),
    path: path.optional(),
    content: z.string().optional(),
  })
  .refine(
    (fault) => fault.action !== "change-file" || (fault.path && fault.content !== undefined),
    "change-file needs path and content",
  );

type Fault = z.output<typeof faultSchema> & { seen: number; fired: number; limited?: Connection[] };
export const faults = new Map<string, Fault>();

const globToRegExp = (glob: string) =>
  new RegExp(
    `^${glob
      .replace(/[.+^${}()|[\]\\]/g, "\\$&")
      .replaceAll("*", ".*")
      .replaceAll("?", ".")}$`,
  );

/** Counts this call against every fault, and returns the hook that fires those which are due. */
export function armFaults(tool: string, projectId: string, connection: Connection): (point: Point) => void {
  const due = [...faults.values()]
    .filter(
      (fault) =>
        (fault.projectId ?? projectId) === projectId && (fault.userId ?? connection.user.id) === connection.user.id,
    )
    .filter((fault) => globToRegExp(fault.tool).test(tool) && ++fault.seen >= fault.nth);
  return (point) => {
    for (const fault of due) if (fault.point === point && fault.fired < fault.times) fire(fault, projectId, connection);
  };
}

function fire(fault: Fault, projectId: string, connection: Connection) {
  fault.fired++;
  if (fault.action === "rate-limit") {
    connection.limitedUntil = Date.now() + 60_000;
    (fault.limited ??= []).push(connection);
  }
  const project = projects.get(projectId);
  if (!project) return;
  if (fault.action === "change-file") project.put(fault.path!, blob(Buffer.from(fault.content!)));
  if (fault.action === "raise-generation") project.generation++;
  if (fault.action === "protect-nda") project.nda = "protected";
  if (fault.action === "unverify-nda") project.nda = "unverifiable";
}
