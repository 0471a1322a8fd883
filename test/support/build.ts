import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { build } from "esbuild";
import { dependencies } from "../../package.json";

/** Builds a private copy of the product, so that a test run never disturbs one that is running from dist/. */
export default async function setup(project) {
  const root = join(import.meta.dirname, "../..");
  const outdir = join(
    root,
    "node_modules/.cache",
    `farhand-${process.pid}-${Math.round(performance.timeOrigin)}`,
  );
  const [farhand, home] = [join(outdir, "farhand.js"), join(outdir, "template")];
  // The projects of one run share a build.
  const isFirst = !existsSync(farhand);
  if (isFirst) {
    execFileSync(process.execPath, [join(root, "scripts/build.js"), outdir], {
      stdio: "inherit",
      env: { ...process.env, NODE_ENV: "production" },
    });
    await Promise.all([bundleServers(outdir), makeTemplate(farhand, home)]);
  }
  project.provide("farhand", farhand);
  project.provide("template", { home, key: readFileSync(join(home, "key"), "utf8").trim() });
  return () => isFirst && rmSync(outdir, { recursive: true, force: true });
}

function bundleServers(outdir) {
  return build({
    entryPoints: [join(import.meta.dirname, "servers.ts")],
    outdir,
    bundle: true,
    format: "cjs",
    platform: "node",
    external: Object.keys(dependencies),
    define: { "import.meta.dirname": "__dirname", "import.meta.url": "__dirname" },
    supported: { "dynamic-import": false },
    logLevel: "warning",
  });
}

/** Most of a test's time would go on starting processes. So tests copy this home's hub, and share its code cache. */
async function makeTemplate(farhand, home) {
  mkdirSync(join(home, "state"), { recursive: true });
  const options = { env: { PATH: process.env.PATH, HOME: home, FARHAND_HOME: home } };
  const run = (...args) => execFileSync(process.execPath, [farhand, ...args], { ...options, stdio: "pipe" });
  run("hub", "user", "add", "ops", "--admin", "--allow", "run");
  run("hub", "set", "agents", "on");
  writeFileSync(join(home, "key"), run("hub", "key", "create", "ops"));
  cpSync(join(home, "hub/hub.db"), join(home, "hub.db"));

  // A server saves its cache when it stops, and tests kill theirs.
  async function serve(args, ready) {
    const child = spawn(process.execPath, [farhand, ...args], options);
    for await (const line of createInterface(child.stderr))
      if (ready.test(line)) return { line, stop: () => child.kill() && once(child, "exit") };
    throw new Error(`farhand ${args[0]} did not start.`);
  }
  const hub = await serve(["hub", "--port", "0"], /Listening on/);
  run("login", /http\S+/.exec(hub.line)[0], "--key", readFileSync(join(home, "key"), "utf8").trim());
  await (await serve(["daemon"], /Linked to/)).stop();
  await hub.stop();
}
