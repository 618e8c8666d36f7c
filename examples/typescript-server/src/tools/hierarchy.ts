/** The design's module tree. */
import { compare, digest, limit, need, offset, pageAt, text } from "../common.ts";
import { workspaceTool } from "../guard.ts";
import { type Project, sorted } from "../store.ts";
import { type Module, parseModules } from "../verilog.ts";
import { checkManifest } from "./files.ts";
import { checkVolume } from "./search.ts";

const LIMITS = { files: 500, bytes: 16_777_216, instances: 4000, nodes: 2000, depth: 6 };

const isTestbench = ({ name, path }: Module) =>
  /^tb_|_tb$|^tb$|testbench/i.test(name) || /(^|\/)(tb|testbench)\//i.test(path);
const isPreferred = ({ name, path }: Module) => /(^|_)top$/i.test(name) || path.includes("/top/");

function designModules(project: Project): Module[] {
  const sources = sorted(project.files).filter(([path]) => /\.s?v$/.test(path));
  checkVolume(sources.map(([, file]) => file));
  const modules = sources
    .flatMap(([path, file]) => parseModules(path, file.bytes.toString()))
    .filter((module) => !isTestbench(module));
  const instances = modules.flatMap((module) => module.instances);
  need(instances.length <= LIMITS.instances, "DESIGN_TOO_COMPLEX", "The design has more than 4,000 instances.");
  need(
    [...modules, ...instances].every(({ name }) => name.length <= 1024),
    "DESIGN_TOO_COMPLEX",
    "A name has more than 1,024 characters.",
  );
  return modules;
}

function chooseRoot(modules: Module[]): Module | undefined {
  const used = new Set(
    modules.flatMap(({ name, instances }) => instances.map(({ module }) => module).filter((module) => module !== name)),
  );
  const unused = modules.filter(({ name }) => !used.has(name));
  const candidates = unused.length ? unused : modules;
  return candidates.filter(isPreferred).sort((a, b) => compare(a.name, b.name))[0] ?? candidates[0];
}

/** The tree in depth-first order. The root has depth 0. */
function expand(root: Module, modules: Module[]): object[] {
  const byName = new Map(modules.toReversed().map((module) => [module.name, module]));
  const seen = new Set<string>();
  const nodes: object[] = [];
  function visit(moduleName: string, instanceName: string | null, depth: number) {
    const module = byName.get(moduleName);
    const expanded = module !== undefined && depth < LIMITS.depth && !seen.has(moduleName);
    nodes.push({
      moduleName: moduleName.slice(0, 1024),
      instanceName,
      depth,
      declaredIn: module?.path ?? null,
      expanded,
    });
    need(nodes.length <= LIMITS.nodes, "DESIGN_TOO_COMPLEX", "The hierarchy has more than 2,000 nodes.");
    if (!expanded) return;
    seen.add(moduleName);
    for (const instance of module.instances) visit(instance.module, instance.name, depth + 1);
  }
  visit(root.name, null, 0);
  return nodes;
}

export const hierarchyTools = [
  workspaceTool(
    "source.hierarchy",
    {
      summary: "List the module tree of the saved sources.",
      scope: "read",
      needs: "viewer",
      input: { manifestVersion: digest, root: text.min(1).max(1024).optional(), offset, limit: limit(50, 50) },
    },
    (project, args) => {
      checkManifest(project, args.manifestVersion);
      const modules = designModules(project);
      const root = args.root ? modules.find(({ name }) => name === args.root) : chooseRoot(modules);
      need(root || !args.root, "NO_SUCH_MODULE", "No design module has this name.");
      const nodes = root ? expand(root, modules) : [];
      return {
        manifestVersion: args.manifestVersion,
        root: root?.name ?? null,
        ...pageAt(nodes, args.offset, args.limit),
        limits: LIMITS,
      };
    },
  ),
];
