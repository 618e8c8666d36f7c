/** Finds modules and their instances in Verilog text, with no preprocessing or elaboration. */

export interface Module {
  name: string;
  path: string;
  instances: { module: string; name: string }[];
}

const NOISE =
  /\/\/.*|\/\*[\s\S]*?(?:\*\/|$)|"(?:\\.|[^"\\\n])*"?|`define(?:\\\r?\n|.)*|`(?:ifn?def|elsif|undef)\s+\w+|`\w+|\b(?:begin|end)\s*:\s*\w+/g;
const TOKEN = /[\w$]+|\\\S+|\S/g;
const KEYWORDS = new Set(
  `always always_comb always_ff always_latch and assert assign assume automatic begin buf bufif0 bufif1 case casex casez cover default
   disable do else end endcase endfunction endgenerate endtask final for foreach forever fork generate if iff initial join nand negedge
   nor not notif0 notif1 or posedge priority property pulldown pullup repeat return sequence static unique void wait while xnor xor`.split(
    /\s+/,
  ),
);
/** After these, `type name(` declares something rather than instantiating it. */
const DECLARERS = new Set(["function", "task", "covergroup", "modport", "bind"]);

const isName = (token = "") => /^[a-z_\\]/i.test(token) && !KEYWORDS.has(token);

/** The tokens outside brackets. Each bracketed group leaves only its opening bracket. */
function outline(source: string): string[] {
  const tokens = [];
  let depth = 0;
  for (const [token] of source.replace(NOISE, " ").matchAll(TOKEN)) {
    if (token === "endmodule") depth = 0;
    if (token === ")" || token === "]") depth = Math.max(0, depth - 1);
    else if (depth === 0) tokens.push(token);
    if (token === "(" || token === "[") depth++;
  }
  return tokens;
}

/** The instance names of `type #(…) a[…](…), b(…)`, where the type stands at `start`. */
function instanceNames(tokens: string[], start: number): string[] {
  const names = [];
  let at = start + (tokens[start + 1] === "#" ? 3 : 1);
  while (isName(tokens[at])) {
    const name = tokens[at++]!;
    while (tokens[at] === "[") at++;
    if (tokens[at] !== "(") break;
    names.push(name);
    if (tokens[at + 1] !== ",") break;
    at += 2;
  }
  return names;
}

export function parseModules(path: string, source: string): Module[] {
  const tokens = outline(source);
  const modules: Module[] = [];
  let current: Module | undefined;
  for (let at = 0; at < tokens.length; at++) {
    const token = tokens[at]!;
    if (token === "module" || token === "macromodule") {
      at += ["automatic", "static"].includes(tokens[at + 1] ?? "") ? 2 : 1;
      if (isName(tokens[at])) modules.push((current = { name: tokens[at]!, path, instances: [] }));
    } else if (token === "endmodule") {
      current = undefined;
    } else if (DECLARERS.has(token)) {
      while (at < tokens.length && tokens[at] !== ";") at++;
    } else if (current && isName(token) && tokens[at - 1] !== "#") {
      for (const name of instanceNames(tokens, at)) current.instances.push({ module: token, name });
    }
  }
  return modules;
}
