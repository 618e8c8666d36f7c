/** Part of alticheck's control API. It makes state that no tool can, so it belongs in test builds only. */
import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { z } from "zod";
import { tools } from "./catalogue.ts";
import { branch, parse, path, uuid } from "./common.ts";
import { faults, faultSchema } from "./faults.ts";
import { bearerToken, HttpProblem, readJson, sendJson } from "./http.ts";
import { addUser, blob, connect, newToken, organizations, projects, ROLES, SCOPES, users } from "./store.ts";
import { aiAccount, aiProvider, POLICY_ADVICE, submitKey } from "./tools/ai.ts";
import { makeCommit } from "./tools/git.ts";
import { linkProvider, provider, remotes, unlinkProvider } from "./tools/providers.ts";
import { NDA_SETTINGS_KEY } from "./tools/settings.ts";

export const controlToken = newToken();

function find<T>(table: Map<string, T>, id = ""): T {
  const found = table.get(id);
  if (!found) throw new HttpProblem(404, "NOT_FOUND", `Unknown id: ${id}`);
  return found;
}

const names = z.array(z.string());
const count = z.int().min(0).max(1000).default(1);
const bodies = {
  nda: z.object({ state: z.enum(["open", "protected", "unverifiable"]) }),
  member: z.object({ role: z.enum(ROLES).nullable() }),
  user: z.object({
    organizationId: uuid.nullable(),
    role: z.enum(["owner", "admin", "member"]).optional(),
    devices: count,
  }),
  connection: z.object({
    userId: uuid,
    scopes: z.array(z.enum(SCOPES)).optional(),
    tools: names.optional(),
    legacy: z.boolean().optional(),
  }),
  policy: z.object({
    deniedTools: names.optional(),
    storage: z.enum(["free", "full", "full-without-advice"]).optional(),
  }),
  provider: z.object({ connected: z.boolean(), installations: count, repositories: count }),
  commit: z.object({ branch, message: z.string(), files: z.record(path, z.base64()).default({}) }),
  // Custom instructions and web search never apply to MCP, so they are accepted and dropped.
  ai: z
    .object({
      entitled: z.boolean(),
      keys: z.partialRecord(aiProvider, z.string()),
      outputLimit: z.int().min(1),
      language: z.string(),
      replyBytes: z.int().min(0).max(1_000_000),
      refuseWith: z.enum(Object.keys(POLICY_ADVICE)).nullable(),
    })
    .partial(),
  aiForm: z.object({ setupUrl: z.string(), key: z.string(), userId: uuid.nullable() }),
};

/** Every second path segment is an id, written `*` here. */
const routes: Record<string, (body: unknown, ids: string[]) => object | void> = {
  "GET /capabilities": () => ({
    controls: [
      "nda",
      "generation",
      "users",
      "connections",
      "members",
      "policy",
      "providers",
      "ai",
      "ai-form",
      "faults",
    ],
    faultActions: faultSchema.shape.action.options,
    ndaSettingsKey: NDA_SETTINGS_KEY,
  }),
  "PUT /projects/*/nda": (body, [id]) => {
    find(projects, id).nda = parse(bodies.nda, body).state;
  },
  "POST /projects/*/generation": (_, [id]) => ({ generation: ++find(projects, id).generation }),
  "PUT /projects/*/members/*": (body, [id, userId]) => {
    const { role } = parse(bodies.member, body);
    const { members } = find(projects, id);
    if (role) members.set(find(users, userId).id, role);
    else members.delete(find(users, userId).id);
  },
  "POST /users": (body) => {
    const { organizationId, role, devices } = parse(bodies.user, body);
    const user = addUser(organizationId ? find(organizations, organizationId) : undefined, role, devices);
    return { userId: user.id, organizationId: user.organization.id, deviceIds: user.deviceIds };
  },
  "POST /connections": (body) => {
    const grant = parse(bodies.connection, body);
    return {
      token: connect(find(users, grant.userId), grant.scopes ?? SCOPES, grant.tools ?? [...tools.keys()], grant.legacy),
    };
  },
  "PUT /organizations/*/policy": (body, [id]) => {
    Object.assign(find(organizations, id), parse(bodies.policy, body));
  },
  "PUT /users/*/providers/*": (body, [id, name]) => {
    const { connected, installations, repositories } = parse(bodies.provider, body);
    return (connected ? linkProvider : unlinkProvider)(
      find(users, id),
      parse(provider, name),
      installations,
      repositories,
    );
  },
  "POST /repositories/*/commits": (body, [id]) => {
    const { branch, message, files } = parse(bodies.commit, body);
    const branches = find(remotes, id);
    const parent = branches.get(branch);
    const tree = new Map(parent?.tree);
    for (const [name, content] of Object.entries(files)) tree.set(name, blob(Buffer.from(content, "base64")));
    const commit = makeCommit(parent, tree, "Remote", message);
    branches.set(branch, commit);
    return { hash: commit.hash };
  },
  "GET /repositories/*": (_, [id]) => ({
    branches: Object.fromEntries([...find(remotes, id)].map(([name, { hash }]) => [name, hash])),
  }),
  "PUT /users/*/ai": (body, [id]) => {
    const { keys = {}, ...settings } = parse(bodies.ai, body);
    const account = Object.assign(aiAccount(find(users, id)), settings);
    for (const name of aiProvider.options) if (keys[name]) account.setKey(name, keys[name]);
  },
  "GET /users/*/ai": (_, [id]) => {
    const { providerCalls, lastRequest } = aiAccount(find(users, id));
    return { providerCalls, lastRequest };
  },
  "POST /ai-form": (body) => {
    const { setupUrl, key, userId } = parse(bodies.aiForm, body);
    return { accepted: submitKey(setupUrl.split("/").at(-1)!, users.get(userId ?? ""), key) };
  },
  "POST /faults": (body) => {
    const id = randomUUID();
    faults.set(id, { ...parse(faultSchema, body), seen: 0, fired: 0 });
    return { id };
  },
  "GET /faults/*": (_, [id]) => ({ fired: find(faults, id).fired }),
  "DELETE /faults/*": (_, [id = ""]) => {
    const { fired, limited = [] } = find(faults, id);
    for (const connection of limited) connection.limitedUntil = 0;
    faults.delete(id);
    return { fired };
  },
};

export async function handleControl(request: IncomingMessage, response: ServerResponse, subpath: string) {
  if (bearerToken(request) !== controlToken) throw new HttpProblem(401, "invalid_token", "Send the control token.");
  const segments = subpath.split("/");
  const route = routes[`${request.method} /${segments.map((segment, index) => (index % 2 ? "*" : segment)).join("/")}`];
  if (!route) throw new HttpProblem(404, "NOT_FOUND", "This server has no such control.");
  const ids = segments.filter((_, index) => index % 2);
  sendJson(response, 200, route(await readJson(request), ids) ?? {});
}
