/** A tiny virtual shell over the saved files. It never runs anything on the host. */
import { posix } from "node:path";
import { MiB } from "./common.ts";
import type { Tree } from "./store.ts";

export const PROMPT = "design$ ";
const HOME = "/srv/design";
/** Once one write has printed this much, its remaining commands are skipped. */
const OUTPUT_LIMIT = 8 * MiB;

interface Context {
  files: Tree;
  cols: number;
  rows: number;
}

const locate = (name: string) => posix.relative(HOME, posix.resolve(HOME, name));
const lines = (values: unknown[]) => values.map((value) => `${value}\n`).join("");

function printf([format = "", ...values]: string[]): string {
  const template = format.replaceAll("\\n", "\n").replaceAll("\\t", "\t");
  let output = "";
  do output += template.replace(/%[sd%]/g, (mark) => (mark === "%%" ? "%" : (values.shift() ?? "")));
  while (values.length && /%[sd]/.test(template.replaceAll("%%", "")) && output.length < OUTPUT_LIMIT);
  return output;
}

function seq(args: string[]): string {
  const [first, step, last] = [args.length > 1 ? args[0] : 1, args.length > 2 ? args[1] : 1, args.at(-1)].map(
    Number,
  ) as [number, number, number];
  const length = Math.floor((last - first) / step) + 1;
  return length <= 1_000_000
    ? lines(Array.from({ length }, (_, index) => first + index * step))
    : "seq: bad or too long a range\n";
}

function ls(args: string[], { files }: Context): string {
  const target = locate(args.find((arg) => !arg.startsWith("-")) ?? ".");
  if (files.has(target)) return lines([target]);
  const folder = target && `${target}/`;
  const names = [...files.keys()]
    .filter((path) => path.startsWith(folder))
    .map((path) => path.slice(folder.length).split("/")[0]);
  return names.length || !folder ? lines([...new Set(names)].sort()) : `ls: ${target}: No such file or directory\n`;
}

function cat(names: string[], { files }: Context): string {
  let output = "";
  for (const name of names) {
    if (output.length < OUTPUT_LIMIT)
      output += files.get(locate(name))?.bytes.toString() ?? `cat: ${name}: No such file or directory\n`;
  }
  return output;
}

const commands = new Map<string, (args: string[], context: Context) => string>([
  ["cat", cat],
  ["echo", (args) => (args[0] === "-n" ? args.slice(1).join(" ") : lines([args.join(" ")]))],
  ["ls", ls],
  ["printf", printf],
  ["pwd", () => lines([HOME])],
  ["seq", seq],
  ["stty", (args, { rows, cols }) => (args[0] === "size" ? `${rows} ${cols}\n` : "")],
]);

/** Runs commands that are parted by `;`. Words may be quoted; there are no variables, pipes or redirections. */
export function runLine(line: string, context: Context, alreadyPrinted: number): string {
  let output = "";
  for (const command of line.match(/(?:'[^']*'|"[^"]*"|[^;'"])+/g) ?? []) {
    const words = command.match(/(?:'[^']*'|"[^"]*"|[^\s'"])+/g) ?? [];
    const [name, ...args] = words.map((word) => word.replace(/'([^']*)'|"([^"]*)"/g, "$1$2"));
    if (alreadyPrinted + output.length > OUTPUT_LIMIT) return `${output}sh: too much output\n`;
    if (name) output += commands.get(name)?.(args, context) ?? `sh: ${name}: command not found\n`;
  }
  return output;
}
