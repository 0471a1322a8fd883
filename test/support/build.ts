import { execFileSync } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";

/** Builds a private copy of the product, so that a test run never disturbs one that is running from dist/. */
export default function setup(project) {
  const root = join(import.meta.dirname, "../..");
  const outdir = join(
    root,
    "node_modules/.cache",
    `farhand-${process.pid}-${Math.round(performance.timeOrigin)}`,
  );
  project.provide("farhand", join(outdir, "farhand.js"));
  // The projects of one run share a build.
  if (existsSync(join(outdir, "farhand.js"))) return undefined;
  execFileSync(process.execPath, [join(root, "scripts/build.js"), outdir], {
    stdio: "inherit",
    env: { ...process.env, NODE_ENV: "production" },
  });
  return () => rmSync(outdir, { recursive: true, force: true });
}
