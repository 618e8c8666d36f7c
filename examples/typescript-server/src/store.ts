/** Accounts, connections and projects. Each topic keeps the rest of its state itself, with `perProject`. */
import { randomBytes, randomUUID } from "node:crypto";
import { compare, fingerprint, sha256, timestamp } from "./common.ts";

export const SCOPES = ["read", "write", "execute", "ai.read", "ai.infer", "ai.credentials.write"] as const;
export const ROLES = ["owner", "editor", "viewer"] as const;
export type Scope = (typeof SCOPES)[number];
export type Role = (typeof ROLES)[number];

export class Organization {
  readonly id = randomUUID();
  deniedTools: string[] = [];
  storage: "free" | "full" | "full-without-advice" = "free";
}

export interface User {
  id: string;
  organization: Organization;
  role: "owner" | "admin" | "member";
  deviceIds: string[];
}

export interface Connection {
  user: User;
  scopes: readonly Scope[];
  /** Consent names each tool, so a tool that is added later stays off. */
  tools: string[];
  legacy: boolean;
  window: { start: number; calls: number };
  limitedUntil: number;
}

export interface Blob {
  bytes: Buffer;
  version: string;
}
export type Tree = ReadonlyMap<string, Blob>;
export const blob = (bytes: Buffer): Blob => ({ bytes, version: sha256(bytes) });
export const sorted = (tree: Tree) => [...tree].sort(([a], [b]) => compare(a, b));

export class Project {
  readonly id = randomUUID();
  readonly createdAt = timestamp();
  readonly members = new Map<string, Role>();
  lifecycle: "live" | "retiring" | "retired" = "live";
  storageState: "allocating" | "mounted" | "releasing" | "released" = "allocating";
  nda: "open" | "protected" | "unverifiable" = "open";
  generation = 1;
  #files = new Map<string, Blob>();
  #manifest: string | undefined;

  constructor(
    readonly organization: Organization,
    public profile: { name: string; slug: string; description: string | null },
  ) {}

  get files(): Tree {
    return this.#files;
  }

  get manifestVersion(): string {
    return (this.#manifest ??= fingerprint(sorted(this.#files).map(([path, file]) => [path, file.version])));
  }

  /** Saves a file, or deletes it when given none. */
  put(path: string, file: Blob | undefined) {
    if (file) this.#files.set(path, file);
    else this.#files.delete(path);
    this.#manifest = undefined;
  }
}

/** Known once the server listens. */
export const site = { origin: "" };
export const organizations = new Map<string, Organization>();
export const users = new Map<string, User>();
export const connections = new Map<string, Connection>();
export const projects = new Map<string, Project>();

export const newToken = () => randomBytes(24).toString("base64url");
export const isAdministrator = (user: User) => user.role !== "member";
export const canSee = (user: User, project: Project) =>
  project.organization === user.organization && (project.members.has(user.id) || isAdministrator(user));

export function addUser(organization = new Organization(), role: User["role"] = "member", devices = 1): User {
  const user = { id: randomUUID(), organization, role, deviceIds: Array.from({ length: devices }, () => randomUUID()) };
  organizations.set(organization.id, organization);
  users.set(user.id, user);
  return user;
}

export function connect(user: User, scopes: readonly Scope[], tools: string[], legacy = false): string {
  const token = newToken();
  connections.set(token, { user, scopes, tools, legacy, window: { start: 0, calls: 0 }, limitedUntil: 0 });
  return token;
}

/** State that a topic keeps for each project, made on first use. */
export function perProject<T>(create: () => T): (project: Project) => T {
  const states = new WeakMap<Project, T>();
  return (project) => {
    if (!states.has(project)) states.set(project, create());
    return states.get(project)!;
  };
}
