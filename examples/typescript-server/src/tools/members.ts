/** Project members, the organization's users and the caller's devices. */
import { z } from "zod";
import { cursor, limit, need, pageAfter, uuid } from "../common.ts";
import { accountTool, hasStanding, projectTool } from "../guard.ts";
import { isAdministrator, type Organization, type Project, ROLES, users } from "../store.ts";

const paging = { limit: limit(30, 50), after: cursor };
const change = { scope: "write", needs: "steward" } as const;
const membership = { userId: uuid, role: z.enum(ROLES) };

const staff = (organization: Organization) => [...users.values()].filter((user) => user.organization === organization);
const byUser = (entry: { userId: string }) => entry.userId;

function checkAnotherOwner(project: Project, leaving: string) {
  need(
    [...project.members].some(([id, role]) => role === "owner" && id !== leaving),
    "LAST_OWNER",
    "A project keeps at least one owner.",
  );
}

export const membersTools = [
  projectTool(
    "project.members.list",
    {
      summary: "List members and, for those who manage them, candidates.",
      scope: "read",
      needs: "observer",
      input: { ...paging, afterCandidate: cursor },
    },
    (project, args, { user }) => {
      const members = [...project.members].map(([userId, role]) => ({ userId, role }));
      const eligible = hasStanding(user, project, "steward")
        ? staff(project.organization).filter(({ id }) => !project.members.has(id))
        : [];
      return {
        members: pageAfter("members", members, byUser, args.after, args.limit),
        candidates: pageAfter(
          "candidates",
          eligible.map(({ id }) => ({ userId: id })),
          byUser,
          args.afterCandidate,
          args.limit,
        ),
      };
    },
  ),

  projectTool(
    "project.members.add",
    { ...change, summary: "Add a member. One who exists keeps their role.", input: membership },
    (project, { userId, role }) => {
      need(
        users.get(userId)?.organization === project.organization,
        "NOT_ELIGIBLE",
        "The organization has no such user.",
      );
      const created = !project.members.has(userId);
      if (created) project.members.set(userId, role);
      return { member: { userId, role: project.members.get(userId) }, created };
    },
  ),

  projectTool(
    "project.members.update",
    { ...change, summary: "Change a member's role.", input: membership },
    (project, { userId, role }) => {
      need(project.members.has(userId), "NO_SUCH_MEMBER", "This user is not a member.");
      if (role !== "owner") checkAnotherOwner(project, userId);
      const changed = project.members.get(userId) !== role;
      project.members.set(userId, role);
      return { member: { userId, role }, changed };
    },
  ),

  projectTool(
    "project.members.remove",
    { ...change, summary: "Remove a member.", input: { userId: uuid } },
    (project, { userId }) => {
      checkAnotherOwner(project, userId);
      return { removed: project.members.delete(userId) };
    },
  ),

  accountTool(
    "organization.iam.get",
    { summary: "List the organization's users and roles.", scope: "read", input: paging },
    (user, args) => {
      need(isAdministrator(user), "ROLE_TOO_LOW", "This needs an organization owner or administrator.");
      const entries = staff(user.organization).map(({ id, role }) => ({ userId: id, builtInRole: role }));
      return pageAfter("iam", entries, byUser, args.after, args.limit);
    },
  ),

  accountTool(
    "organization.devices.list",
    { summary: "List the caller's devices.", scope: "read", input: paging },
    (user, args) =>
      pageAfter(
        "devices",
        user.deviceIds.map((id) => ({ id })),
        (device) => device.id,
        args.after,
        args.limit,
      ),
  ),
];
