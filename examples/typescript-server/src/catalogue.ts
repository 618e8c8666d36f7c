import { aiTools } from "./tools/ai.ts";
import { diagnosticsTools } from "./tools/diagnostics.ts";
import { filesTools } from "./tools/files.ts";
import { gitTools } from "./tools/git.ts";
import { hierarchyTools } from "./tools/hierarchy.ts";
import { jobsTools } from "./tools/jobs.ts";
import { membersTools } from "./tools/members.ts";
import { projectsTools } from "./tools/projects.ts";
import { providersTools } from "./tools/providers.ts";
import { runtimeTools } from "./tools/runtime.ts";
import { searchTools } from "./tools/search.ts";
import { settingsTools } from "./tools/settings.ts";
import { terminalsTools } from "./tools/terminals.ts";

const topics = [
  projectsTools,
  filesTools,
  settingsTools,
  runtimeTools,
  gitTools,
  jobsTools,
  membersTools,
  diagnosticsTools,
  terminalsTools,
  searchTools,
  hierarchyTools,
  providersTools,
  aiTools,
];

export const tools = new Map(topics.flat().map((tool) => [tool.name, tool]));
