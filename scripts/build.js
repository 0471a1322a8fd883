import { isAscii } from "node:buffer";
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import {
  chmodSync,
  copyFileSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join, relative, resolve } from "node:path";
import { promisify } from "node:util";
import { brotliCompressSync, constants, gzipSync } from "node:zlib";
import { build as bundle } from "esbuild";
import { build as buildSite } from "vite";

const root = join(import.meta.dirname, "..");
const outdir = resolve(process.argv[2] ?? join(root, "dist"));
const { dependencies, engines, version } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const oldestNode = engines.node.replace(">=", "");
const forNode = {
  absWorkingDir: root,
  outdir,
  bundle: true,
  format: "cjs",
  platform: "node",
  target: "node20.19",
  logLevel: "warning",
};
/** Names stay, so that a stack trace can be read. */
const compact = { minifyWhitespace: true, minifySyntax: true, lineLimit: 200, legalComments: "external" };
const asModule = {
  ...forNode,
  format: "esm",
  outExtension: { ".js": ".mjs" },
  banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
};

/** zod's messages in other languages are a third of it, and esbuild can't tell that they go unused. */
const englishOnly = {
  name: "english-only",
  setup: (build) =>
    build.onLoad({ filter: /zod.v4.locales.index\.js$/ }, () => ({
      contents: 'export { default as en } from "./en.js";',
    })),
};

/** Bundles the few facts that this module takes from a catalogue of models, and not the catalogue. */
const contextsAhead = {
  name: "contexts-ahead",
  setup: (build) =>
    build.onLoad({ filter: /models.known-contexts\.ts$/ }, async ({ path }) => {
      const { outputFiles } = await bundle({ ...asModule, banner: {}, entryPoints: [path], write: false });
      const { KNOWN_CONTEXTS } = await import(
        `data:text/javascript,${encodeURIComponent(outputFiles[0].text)}`
      );
      return { contents: `export const KNOWN_CONTEXTS = ${JSON.stringify(KNOWN_CONTEXTS)};` };
    }),
};

/**
 * Large libraries that only some processes use. A script's whole text stays in memory, so each of these is a script of
 * its own, read at its first import. The modules in one list share code, and so share a script.
 */
const LIBRARIES = [
  ...["@ai-sdk/anthropic", "@ai-sdk/google", "@ai-sdk/openai"],
  ...["fastify", "@fastify/static", "kysely", "pg", "@nats-io/transport-node"],
  ...["openid-client", "prom-client", "web-push"],
  ...["@mariozechner/pi-tui", "@xterm/headless", "html-to-text", "@agentclientprotocol/sdk"],
  ["@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio"],
  ["@modelcontextprotocol/server", "@modelcontextprotocol/server/stdio"],
].map((entry) => [entry].flat());

const librariesApart = (libraries) => ({
  name: "libraries-apart",
  setup(build) {
    for (const { modules, file } of libraries) {
      const filter = new RegExp(`^(${modules.join("|")})$`);
      build.onResolve({ filter }, () => ({ path: `./${file}`, external: true }));
    }
  },
});

/** Builds a script for `launch.ts` to run. A module in it is still evaluated only when it is first imported. */
async function buildScript(file, options) {
  const outfile = join(outdir, file);
  const { metafile } = await bundle({
    ...forNode,
    ...compact,
    outdir: undefined,
    outfile,
    metafile: true,
    // Only the packages with native parts are installed beside the bundle.
    external: Object.keys(dependencies),
    supported: { "dynamic-import": false },
    define: { "import.meta.dirname": "__dirname", "import.meta.url": "__dirname" },
    banner: { js: '(function (module, exports, require, __dirname) { "use strict";' },
    footer: { js: "})" },
    ...options,
  });
  const bytes = readFileSync(outfile);
  // esbuild escapes strings, but not regular expressions. One such character doubles the script's size in memory.
  if (!isAscii(bytes))
    throw new Error("A regular expression holds a character outside ASCII. Write it as \\uXXXX.");
  return { digest: createHash("sha256").update(bytes).digest("hex"), inputs: Object.keys(metafile.inputs) };
}

/** A library's file is named for its content, so that a process that outlives an upgrade never loads another version. */
async function buildLibrary(modules) {
  const stem = `libraries/${modules[0].replace("@", "").replace("/", "-")}`;
  const contents = modules.map((name) => `export * from "${name}";`).join("\n");
  const entry = modules.length === 1 ? { entryPoints: modules } : { stdin: { contents, resolveDir: root } };
  const { digest, inputs } = await buildScript(`${stem}.js`, { ...entry, plugins: [englishOnly] });
  const file = `${stem}.${digest.slice(0, 12)}.js`;
  renameSync(join(outdir, `${stem}.js`), join(outdir, file));
  return { modules, file, inputs };
}

/** Bundling leaves a library's licence file behind, and most licences ask that it go with every copy. */
function writeLicences(inputs) {
  const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
  const texts = [...folders].sort().flatMap((folder) =>
    readdirSync(join(root, folder))
      .filter((name) => /^(licen[cs]e|notice)/i.test(name))
      .map(
        (name) =>
          `${folder.split("node_modules/").at(-1)}\n\n${readFileSync(join(root, folder, name), "utf8")}`,
      ),
  );
  writeFileSync(join(outdir, "licences.txt"), texts.join(`\n${"-".repeat(80)}\n`));
}

async function buildProgram() {
  const libraries = await Promise.all(LIBRARIES.map(buildLibrary));
  const main = await buildScript("main.js", {
    entryPoints: [join(root, "src/cli/main.ts")],
    plugins: [englishOnly, contextsAhead, librariesApart(libraries)],
  });
  const extractor = Object.keys((await buildExtractor()).metafile.inputs);
  writeLicences([...main.inputs, ...libraries.flatMap(({ inputs }) => inputs), ...extractor]);
  await bundle({
    ...forNode,
    entryPoints: { farhand: join(root, "src/cli/launch.ts") },
    // An old Node must be able to read the launcher, to be told that it is too old.
    target: "node10",
    define: { BUILD: JSON.stringify(main.digest), OLDEST_NODE: JSON.stringify(oldestNode) },
  });
  writeFileSync(join(outdir, "package.json"), '{ "type": "commonjs" }\n');
  chmodSync(join(outdir, "farhand.js"), 0o755);
}

/** The document parsers are as large as all the rest, and run in a process of their own. */
function buildExtractor() {
  return bundle({
    ...asModule,
    entryPoints: [join(root, "src/daemon/attachments/extract.ts")],
    minify: true,
    legalComments: "external",
    metafile: true,
  });
}

/** A command may wait for the keeper and for a sandbox's supervisor to start, so each holds nothing else. */
function buildHelpers() {
  return bundle({
    ...forNode,
    ...compact,
    entryPoints: {
      keeper: join(root, "src/keeper/main.ts"),
      supervise: join(root, "src/daemon/gate/supervise.ts"),
    },
    external: Object.keys(dependencies),
    supported: { "dynamic-import": false },
    define: { "import.meta.dirname": "__dirname" },
  });
}

/** The package's export. Its entry's declarations name no other file, so a user needs no types of ours but these. */
async function buildPackageExport() {
  const entry = join(root, "src/index.ts");
  await bundle({ ...asModule, entryPoints: [entry], legalComments: "external", plugins: [englishOnly] });
  const alone = ["--ignoreConfig", "--noResolve", "--noCheck", "--declaration", "--emitDeclarationOnly"];
  await promisify(execFile)(join(root, "node_modules/.bin/tsc"), [entry, ...alone, "--outDir", outdir]);
  renameSync(join(outdir, "index.d.ts"), join(outdir, "index.d.mts"));
}

async function buildWebApp() {
  const web = join(outdir, "web");
  await buildSite({
    configFile: join(root, "vite.config.ts"),
    mode: "production",
    build: { outDir: web, emptyOutDir: true },
    logLevel: "warn",
  });
  // A service worker needs a fixed name, at the top of what it serves.
  await bundle({
    entryPoints: [join(root, "src/web/install/service-worker.ts")],
    outdir: web,
    bundle: true,
    minify: true,
    logLevel: "warning",
  });
  precompress(join(web, "assets"));
}

/** The hub sends whichever of these a browser accepts. Over plain HTTP that is only gzip. */
function precompress(folder) {
  // Brotli's two higher levels would add seconds to every build.
  const params = { [constants.BROTLI_PARAM_QUALITY]: 9 };
  for (const name of readdirSync(folder).filter((name) => /\.(js|css)$/.test(name))) {
    const bytes = readFileSync(join(folder, name));
    writeFileSync(join(folder, `${name}.br`), brotliCompressSync(bytes, { params }));
    writeFileSync(join(folder, `${name}.gz`), gzipSync(bytes, { level: 9 }));
  }
}

/** Writes what `src/platform/build.ts` reads: the build's id, its files, and the packages that go with it. */
function describeBuild() {
  const lock = JSON.parse(readFileSync(join(root, "package-lock.json"), "utf8"));
  const packages = Object.entries(lock.packages)
    .filter(([path, { dev, os }]) => path && !dev && (!os || os.includes("linux") || os.includes("darwin")))
    .map(([path, { version, integrity, os, cpu }]) => {
      return { name: path.split("node_modules/").at(-1), version, integrity, os, cpu };
    });
  const files = readdirSync(outdir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(outdir, join(entry.parentPath, entry.name)))
    .sort();
  const build = { version, node: oldestNode, files, packages };
  const digest = createHash("sha256").update(JSON.stringify(build));
  for (const file of files) digest.update(readFileSync(join(outdir, file)));
  writeFileSync(
    join(outdir, "build.json"),
    JSON.stringify({ id: digest.digest("hex").slice(0, 12), ...build }),
  );
}

rmSync(outdir, { recursive: true, force: true });
await Promise.all([buildProgram(), buildHelpers(), buildPackageExport(), buildWebApp()]);
copyFileSync(join(root, "src/hub/install/install.sh"), join(outdir, "install.sh"));
describeBuild();
