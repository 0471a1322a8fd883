// Keeps imports between folders running one way, types included. Biome does the same between files.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseSync } from "oxc-parser";

/** What each folder of src/ may import, besides `base` and `protocol`. */
const MAY_IMPORT = {
  base: [],
  protocol: [],
  platform: [],
  policy: [],
  secrets: [],
  models: [],
  config: ["platform", "policy", "secrets"],
  agent: ["models", "secrets"],
  client: ["platform", "config"],
  fleet: ["client"],
  present: ["client", "fleet"],
  tools: ["platform", "config", "secrets", "agent", "client", "fleet", "present"],
  keeper: ["platform"],
  daemon: [
    "keeper",
    "platform",
    "config",
    "policy",
    "secrets",
    "models",
    "agent",
    "client",
    "fleet",
    "tools",
  ],
  hub: ["platform", "config", "secrets", "models", "client", "fleet"],
  web: ["models", "client", "fleet", "present"],
  tui: ["config", "client", "fleet", "present"],
  bridges: ["platform", "config", "client", "fleet", "present", "tools"],
  cli: [
    "platform",
    "config",
    "policy",
    "models",
    "client",
    "fleet",
    "present",
    "daemon",
    "hub",
    "tui",
    "bridges",
  ],
};

const source = process.argv[2] ?? join(import.meta.dirname, "../src");

/** The files of src/ that this one names, in imports, re-exports and `import()`. */
function importsOf(file) {
  const text = readFileSync(join(source, file), "utf8");
  const { staticImports, staticExports, dynamicImports } = parseSync(file, text).module;
  return [...staticImports, ...staticExports.flatMap(({ entries }) => entries), ...dynamicImports]
    .flatMap(({ moduleRequest: at }) => (at ? text.slice(at.start + 1, at.end - 1) : []))
    .filter((name) => name.startsWith("."))
    .map((name) => join(dirname(file), name))
    .filter((target) => !target.startsWith(".."));
}

function isAllowed({ file, target }) {
  const [from, to] = [file, target].map((path) => path.split("/")[0]);
  // The package's entry stands above every folder.
  if (from === to || from === "index.ts") return true;
  return from !== "base" && ["base", "protocol", ...(MAY_IMPORT[from] ?? [])].includes(to);
}

/** A chain of imports that leads from a folder back to it, if there is one. */
function findCycle(imports) {
  const cleared = new Set();
  function visit(folder, chain) {
    const start = chain.findIndex(({ file }) => dirname(file) === folder);
    if (start >= 0) return chain.slice(start);
    if (cleared.has(folder)) return undefined;
    for (const step of imports) {
      if (dirname(step.file) !== folder || dirname(step.target) === folder) continue;
      const cycle = visit(dirname(step.target), [...chain, step]);
      if (cycle) return cycle;
    }
    cleared.add(folder);
  }
  return imports.map(({ file }) => visit(dirname(file), [])).find(Boolean);
}

const imports = readdirSync(source, { recursive: true })
  .filter((file) => /(?<!\.test)\.tsx?$/.test(file))
  .flatMap((file) => importsOf(file).map((target) => ({ file, target })));

function report(problem, steps = []) {
  if (steps.length === 0) return;
  console.error([problem, ...steps.map(({ file, target }) => `  ${file} imports ${target}`)].join("\n"));
  process.exitCode = 1;
}

report(
  "The table in scripts/check-imports.js does not allow these:",
  imports.filter((step) => !isAllowed(step)),
);
report("These folders import each other:", findCycle(imports));
