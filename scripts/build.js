import { chmodSync, readFileSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { build as bundle } from "esbuild";
import { build as buildSite } from "vite";

const root = join(import.meta.dirname, "..");
const outdir = resolve(process.argv[2] ?? join(root, "dist"));
const { dependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));

rmSync(outdir, { recursive: true, force: true });

await Promise.all([
  bundle({
    entryPoints: { farhand: join(root, "src/cli/main.ts") },
    outdir,
    chunkNames: "[name]-[hash]",
    bundle: true,
    // Each command and each provider is a chunk of its own, so a command loads only what it uses.
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node20.19",
    // Only the packages with native parts are installed beside the bundle.
    external: Object.keys(dependencies),
    banner: {
      js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
    },
    logLevel: "warning",
  }),
  buildSite({
    configFile: join(root, "vite.config.ts"),
    mode: "production",
    build: { outDir: join(outdir, "web"), emptyOutDir: true },
    logLevel: "warn",
  }),
]);

chmodSync(join(outdir, "farhand.js"), 0o755);
