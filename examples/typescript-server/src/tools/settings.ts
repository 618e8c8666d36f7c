/** IDE and project settings, changed by JSON Merge Patch (RFC 7386). */
import { z } from "zod";
import { jsonSize, KiB, need, PAYLOAD_BUDGET } from "../common.ts";
import { workspaceTool } from "../guard.ts";
import { perProject } from "../store.ts";

export const NDA_SETTINGS_KEY = "confidentiality";

const scope = z.enum(["ide", "project"]);
const settings = perProject<Record<z.output<typeof scope>, unknown>>(() => ({
  ide: { editor: { tabSize: 2 } },
  project: { [NDA_SETTINGS_KEY]: { underNda: false } },
}));

const isObject = (value: unknown): value is object =>
  typeof value === "object" && value !== null && !Array.isArray(value);

const nestsWithin = (value: unknown, levels: number): boolean =>
  typeof value !== "object" ||
  value === null ||
  (levels > 0 && Object.values(value).every((child) => nestsWithin(child, levels - 1)));

function merge(target: unknown, patch: unknown): unknown {
  if (!isObject(patch)) return patch;
  const merged = new Map(isObject(target) ? Object.entries(target) : []);
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else merged.set(key, merge(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}

export const settingsTools = [
  workspaceTool(
    "settings.get",
    { summary: "Show settings.", scope: "read", needs: "viewer", input: { scope } },
    (project, args) => ({
      scope: args.scope,
      values: settings(project)[args.scope],
    }),
  ),

  workspaceTool(
    "settings.update",
    {
      summary: "Merge a patch into settings; null removes a key.",
      scope: "write",
      needs: "editor",
      input: { scope, patch: z.record(z.string(), z.unknown()) },
    },
    (project, { scope, patch }) => {
      need(
        nestsWithin(patch, 12) && jsonSize(patch) <= 64 * KiB,
        "PATCH_TOO_LARGE",
        "A patch has at most 64 KiB and 12 levels.",
      );
      need(
        scope === "ide" || !(NDA_SETTINGS_KEY in patch),
        "NDA_SETTINGS_OWNER_REQUIRED",
        "The NDA record cannot be changed over MCP.",
      );
      const values = merge(settings(project)[scope], patch);
      need(jsonSize(values) <= PAYLOAD_BUDGET, "SETTINGS_TOO_LARGE", "The settings would no longer fit in a response.");
      settings(project)[scope] = values;
      return { scope, values };
    },
  ),
];
