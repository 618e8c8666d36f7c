/** GitHub and GitLab, modelled in memory. Accounts are linked outside MCP: here, by the control API. */
import { z } from "zod";
import { branch, need, pageAt } from "../common.ts";
import { accountTool, workspaceTool } from "../guard.ts";
import { newToken, type User } from "../store.ts";
import { ancestry, type Commit, head, repository } from "./git.ts";

const PAGE_SIZE = 30;
export const provider = z.enum(["github", "gitlab"]);
type Provider = z.output<typeof provider>;

/** Each remote repository's branches, by repository id. */
export const remotes = new Map<string, Map<string, Commit>>();
const links = new Map<string, { token: string; installationIds: string[]; repositoryIds: string[] }>();
let lastId = 70_000;
const newIds = (length: number) => Array.from({ length }, () => String(++lastId));

export const unlinkProvider = (user: User, name: Provider) => void links.delete(`${user.id}/${name}`);

export function linkProvider(user: User, name: Provider, installations: number, repositories: number) {
  const link = {
    token: newToken(),
    installationIds: newIds(name === "github" ? installations : 0),
    repositoryIds: newIds(repositories),
  };
  for (const id of link.repositoryIds) remotes.set(id, new Map());
  links.set(`${user.id}/${name}`, link);
  return link;
}

function linkOf(user: User, name: Provider) {
  const link = links.get(`${user.id}/${name}`);
  need(link, "PROVIDER_NOT_LINKED", `Link ${name} in the account's settings first.`);
  return link;
}

function numberedPage(ids: string[], page: number) {
  const { items, nextOffset } = pageAt(
    ids.map((id) => ({ id })),
    (page - 1) * PAGE_SIZE,
    PAGE_SIZE,
  );
  return { items, nextPage: nextOffset === null ? null : page + 1 };
}

function repositoryPage(user: User, args: { provider: Provider; installationId: string | null }, page: number) {
  need(
    (args.provider === "gitlab") === (args.installationId === null),
    "BAD_INPUT",
    "installationId is an id for GitHub and null for GitLab.",
  );
  const { installationIds, repositoryIds } = linkOf(user, args.provider);
  const position = args.installationId === null ? 0 : installationIds.indexOf(args.installationId);
  need(position >= 0, "NO_SUCH_INSTALLATION", "This account has no such installation.");
  return numberedPage(position === 0 ? repositoryIds : [], page);
}

const numericId = z.string().regex(/^[0-9]{1,20}$/);
const page = z.int().min(1).max(9999);
const location = { provider, installationId: numericId.nullable() };

export const providersTools = [
  accountTool(
    "git.connections.list",
    { summary: "Show which Git providers are linked.", scope: "read", input: {} },
    (user) => ({
      items: provider.options.map((name) => ({ provider: name, linked: links.has(`${user.id}/${name}`) })),
    }),
  ),

  accountTool(
    "git.installations.list",
    { summary: "List GitHub installations.", scope: "read", input: { page } },
    (user, args) => numberedPage(linkOf(user, "github").installationIds, args.page),
  ),

  accountTool(
    "git.repositories.list",
    { summary: "List a provider's repositories.", scope: "read", input: { ...location, page } },
    (user, args) => repositoryPage(user, args, args.page),
  ),

  workspaceTool(
    "git.transfer",
    {
      summary: "Fetch a remote branch, or push the current commit to one. Never forces.",
      scope: "write",
      needs: "editor",
      input: {
        ...location,
        repositoryId: numericId,
        repositoryPage: page,
        branch,
        operation: z.enum(["fetch", "push"]),
      },
    },
    (project, args, { user }) => {
      const { items } = repositoryPage(user, args, args.repositoryPage);
      need(
        items.some(({ id }) => id === args.repositoryId),
        "NO_SUCH_REPOSITORY",
        "That page lists no such repository for this account.",
      );
      const branches = remotes.get(args.repositoryId)!;
      if (args.operation === "push") {
        const theirs = branches.get(args.branch);
        need(
          !theirs || ancestry(head(project)).includes(theirs),
          "NOT_FAST_FORWARD",
          "The remote branch has commits that this one lacks.",
        );
        branches.set(args.branch, head(project));
      }
      const tip = branches.get(args.branch);
      need(tip, "NO_SUCH_BRANCH", "The remote has no such branch.");
      const { commits, remoteRefs } = repository(project);
      for (const commit of ancestry(tip)) commits.set(commit.hash, commit);
      remoteRefs.set(`refs/remotes/origin/${args.branch}`, tip.hash);
      return { transfer: { operation: args.operation, branch: args.branch, tip: tip.hash } };
    },
  ),
];
