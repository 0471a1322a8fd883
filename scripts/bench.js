import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const root = join(import.meta.dirname, "..");
const outdir = join(root, "node_modules/.cache/farhand-bench");
const asked = process.argv.slice(2);
const all = readdirSync(join(root, "bench")).flatMap((file) => /^(.+)\.ts$/.exec(file)?.[1] ?? []);
const names = asked.length > 0 ? asked : all;

execFileSync(process.execPath, [join(root, "scripts/build.js"), join(outdir, "dist")], { stdio: "inherit" });
await build({
  entryPoints: names.map((name) => join(root, "bench", `${name}.ts`)),
  outdir,
  outExtension: { ".js": ".mjs" },
  bundle: true,
  packages: "external",
  format: "esm",
  platform: "node",
  logLevel: "warning",
});
for (const name of names) execFileSync(process.execPath, [join(outdir, `${name}.mjs`)], { stdio: "inherit" });
