/** Identity, projects and their Git source. None of these is NDA-guarded. */
import { randomUUID } from "node:crypto";
import { z } from "zod";
import { branch, cursor, later, need, pageAfter, text } from "../common.ts";
import { accountTool, projectTool } from "../guard.ts";
import { blob, canSee, type Organization, perProject, Project, projects } from "../store.ts";
import { initRepository } from "./git.ts";

const name = text.min(1).max(100);
const slug = z
  .string()
  .min(1)
  .max(48)
  .regex(/^[a-z0-9][a-z0-9-]*$/);
const description = text.max(500).nullable();
const link = perProject<{ source: object | null }>(() => ({ source: null }));

const describe = (project: Project) => ({
  id: project.id,
  ...project.profile,
  lifecycle: project.lifecycle,
  createdAt: project.createdAt,
});

function checkSlugFree(organization: Organization, wanted: string) {
  const holds = (other: Project) =>
    other.organization === organization && other.lifecycle === "live" && other.profile.slug === wanted;
  need(![...projects.values()].some(holds), "SLUG_TAKEN", "Another project has this slug.");
}

function isRepositoryUrl(provider: string, url: string): boolean {
  const [, host, ...segments] = url.replace(/\/$/, "").split(/^https:\/\/|\//);
  const deepEnough = provider === "github" ? segments.length === 2 : segments.length >= 2;
  return (
    url.startsWith("https://") &&
    host === `${provider}.com` &&
    deepEnough &&
    segments.every((part) => /^(?!\.+$)[\w.-]+$/.test(part))
  );
}

export const projectsTools = [
  accountTool(
    "cloud.identity",
    { summary: "Show who this connection acts for.", scope: "read", input: {} },
    (user) => ({
      account: { id: user.id },
      organization: { id: user.organization.id },
    }),
  ),

  accountTool(
    "workspaces.list",
    { summary: "List accessible projects.", scope: "read", input: { after: cursor } },
    (user, { after }) => {
      const visible = [...projects.values()].filter(
        (project) => canSee(user, project) && project.lifecycle !== "retired",
      );
      return pageAfter("projects", visible.map(describe), (project) => project.createdAt + project.id, after, 25);
    },
  ),

  projectTool(
    "workspaces.get",
    { summary: "Show a project and its workspace.", scope: "read", needs: "observer", input: {} },
    (project) => ({
      project: describe(project),
      workspace: { phase: project.storageState, generation: project.generation },
    }),
  ),

  accountTool(
    "projects.create",
    {
      summary: "Create a project. Not idempotent.",
      scope: "write",
      input: { name, slug: slug.optional(), description: description.optional() },
    },
    (user, args) => {
      const profile = {
        name: args.name,
        slug: args.slug ?? `p-${randomUUID()}`,
        description: args.description ?? null,
      };
      checkSlugFree(user.organization, profile.slug);
      const project = new Project(user.organization, profile);
      project.members.set(user.id, "owner");
      project.put("README.md", blob(Buffer.from("# New design\n")));
      initRepository(project);
      projects.set(project.id, project);
      later(80, () => {
        if (project.lifecycle === "live") project.storageState = "mounted";
      });
      return { project: describe(project) };
    },
  ),

  projectTool(
    "projects.update",
    {
      summary: "Change at least one of a project's name, slug and description.",
      scope: "write",
      needs: "steward",
      input: { name: name.optional(), slug: slug.optional(), description: description.optional() },
    },
    (project, args) => {
      need(
        [args.name, args.slug, args.description].some((field) => field !== undefined),
        "BAD_INPUT",
        "Give a field to change.",
      );
      const {
        name = project.profile.name,
        slug = project.profile.slug,
        description = project.profile.description,
      } = args;
      if (slug !== project.profile.slug) checkSlugFree(project.organization, slug);
      project.profile = { name, slug, description };
      return { project: describe(project) };
    },
  ),

  projectTool(
    "projects.delete",
    { summary: "Start deleting a project.", scope: "write", needs: "steward", input: {} },
    (project) => {
      project.lifecycle = "retiring";
      project.storageState = "releasing";
      later(200, () => {
        for (const path of project.files.keys()) project.put(path, undefined);
        project.lifecycle = "retired";
        project.storageState = "released";
      });
      return { accepted: true, operation: { id: randomUUID(), kind: "retire-project" } };
    },
  ),

  projectTool(
    "project.source.get",
    { summary: "Show the Git source.", scope: "read", needs: "observer", input: {} },
    link,
  ),

  projectTool(
    "project.source.put",
    {
      summary: "Save the Git source. Fetches nothing.",
      scope: "write",
      needs: "steward",
      input: {
        provider: z.enum(["github", "gitlab"]),
        executionMode: z.enum(["local", "altifigence_cloud"]),
        remoteUrl: z.string().max(2048),
        defaultBranch: branch,
      },
    },
    (project, { provider, executionMode, remoteUrl, defaultBranch }) => {
      need(
        isRepositoryUrl(provider, remoteUrl),
        "BAD_INPUT",
        `remoteUrl must be an HTTPS repository URL at ${provider}.com.`,
      );
      link(project).source = { provider, executionMode, remoteUrl, defaultBranch };
      return link(project);
    },
  ),

  projectTool(
    "project.source.delete",
    { summary: "Forget the Git source.", scope: "write", needs: "steward", input: {} },
    (project) => {
      const disconnected = link(project).source !== null;
      link(project).source = null;
      return { disconnected };
    },
  ),
];
