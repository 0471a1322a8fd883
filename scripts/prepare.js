import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";

const root = join(import.meta.dirname, "..");

// For a global install from a git URL or a fresh checkout, npm runs this without having installed the build tools.
if (!existsSync(join(root, "node_modules/vite"))) {
  const here = ["--global=false", "--location=project", `--prefix=${root}`, "--dry-run=false"];
  execFileSync("npm", ["ci", ...here, "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"], {
    cwd: root,
    // `npm pack` prints the tarball's name on stdout, and scripts read it there.
    stdio: ["ignore", process.stderr, process.stderr],
  });
}
await import("./build.js");
