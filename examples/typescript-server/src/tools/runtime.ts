/** The interactive runtime: unprovisioned → booting → online ⇄ parked, by way of draining and waking. */
import { z } from "zod";
import { later, need, timestamp, uuid } from "../common.ts";
import { hasStanding, workspaceTool } from "../guard.ts";
import { blob, perProject, type Project } from "../store.ts";
import { isVacant } from "./files.ts";

type Phase = "unprovisioned" | "booting" | "online" | "draining" | "parked" | "waking";

const STARTER = {
  "rtl/blinky.sv":
    "module blinky(input logic clk, output logic led);\n  always_ff @(posedge clk) led <= ~led;\nendmodule\n",
};

class Runtime {
  phase: Phase = "unprovisioned";
  operationId: string | null = null;
  lastActiveAt: string | null = null;
  /** Keyed by verb and id, since a resume reuses the id of its stop. The value is the call's other argument. */
  readonly operations = new Map<string, string>();
  /** The open terminals: their names, sizes and generations by session id. */
  readonly terminals = new Map<string, { name: string; cols: number; rows: number; generation: number }>();
}
export const runtime = perProject(() => new Runtime());

export function checkOnline(project: Project) {
  need(runtime(project).phase === "online", "RUNTIME_OFFLINE", "Provision or resume the runtime first.");
}

export const recordActivity = (project: Project) => (runtime(project).lastActiveAt = timestamp());

export const activeTerminals = (project: Project) =>
  [...runtime(project).terminals.values()].filter((tty) => tty.generation === project.generation);

function describe(project: Project) {
  const { phase, operationId, lastActiveAt } = runtime(project);
  return { phase, operationId, lastActiveAt };
}

interface Transition {
  verb: string;
  operationId: string;
  option: string;
  phases: [from: Phase, during: Phase, to: Phase];
  arrive(): void;
}

function transition(project: Project, { verb, operationId, option, phases: [from, during, to], arrive }: Transition) {
  const state = runtime(project);
  const earlier = state.operations.get(`${verb}:${operationId}`);
  if (earlier !== undefined) {
    need(earlier === option, "OPERATION_ID_REUSED", "This id was used with other arguments.");
    return { runtime: describe(project), replayed: true };
  }
  need(state.phase === from, "WRONG_RUNTIME_PHASE", `The runtime is ${state.phase}; ${verb} needs it ${from}.`);
  need(
    verb !== "resume" || operationId === state.operationId,
    "WRONG_OPERATION_ID",
    "Resume with the parked runtime's operationId.",
  );
  state.operations.set(`${verb}:${operationId}`, option);
  state.operationId = operationId;
  state.phase = during;
  later(150, () => {
    state.phase = to;
    arrive();
  });
  return { runtime: describe(project), replayed: false };
}

const lifecycle = { scope: "execute", needs: "editor" } as const;

export const runtimeTools = [
  workspaceTool(
    "runtime.get",
    { summary: "Show the runtime.", scope: "read", needs: "viewer", input: {} },
    (project) => ({
      runtime: describe(project),
      resources: runtime(project).phase === "online" ? { vcpus: 2, memoryMiB: 4096 } : null,
      terminals: activeTerminals(project).map(({ name, cols, rows }) => ({ name, cols, rows })),
    }),
  ),

  workspaceTool(
    "runtime.provision",
    {
      ...lifecycle,
      summary: "Start the runtime and add the starter files.",
      input: { operationId: uuid, scaffold: z.enum(["rtl-starter-v1"]) },
    },
    (project, { operationId, scaffold }) =>
      transition(project, {
        verb: "provision",
        operationId,
        option: scaffold,
        phases: ["unprovisioned", "booting", "online"],
        arrive() {
          for (const [path, content] of Object.entries(STARTER))
            if (isVacant(project, path)) project.put(path, blob(Buffer.from(content)));
          recordActivity(project);
        },
      }),
  ),

  workspaceTool(
    "runtime.stop",
    {
      ...lifecycle,
      summary: "Park the runtime. A forced stop raises the generation.",
      input: { operationId: uuid, mode: z.enum(["graceful", "force"]) },
    },
    (project, { operationId, mode }) =>
      transition(project, {
        verb: "stop",
        operationId,
        option: mode,
        phases: ["online", "draining", "parked"],
        arrive() {
          runtime(project).terminals.clear();
          if (mode === "force") project.generation++;
        },
      }),
  ),

  workspaceTool(
    "runtime.resume",
    { ...lifecycle, summary: "Wake a parked runtime, with the operationId of its stop.", input: { operationId: uuid } },
    (project, { operationId }) =>
      transition(project, {
        verb: "resume",
        operationId,
        option: "",
        phases: ["parked", "waking", "online"],
        arrive: () => recordActivity(project),
      }),
  ),

  workspaceTool(
    "status",
    { summary: "Show what the workspace can do now.", scope: "read", needs: "viewer", input: {} },
    (project, _, { user }) => {
      const edit = hasStanding(user, project, "editor");
      const run = edit && runtime(project).phase === "online";
      return {
        workspace: { phase: project.storageState },
        capabilities: { edit, terminals: run, jobs: run },
        runtime: describe(project),
      };
    },
  ),

  workspaceTool("activity", { ...lifecycle, summary: "Record that the user is active.", input: {} }, (project) => ({
    lastActiveAt: recordActivity(project),
  })),
];
