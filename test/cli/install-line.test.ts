import { createHash } from "node:crypto";
import { once } from "node:events";
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { createServer, get } from "node:http";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { packTar } from "modern-tar";
import { expect, onTestFinished, test, vi } from "vitest";
import { addMissingPackages, unpack } from "../../src/cli/install/builds.ts";
import { startHub } from "../support/fleet.ts";
import { bareServer } from "../support/install-line.ts";
import { everythingIn, scratch, writeFiles } from "../support/scratch.ts";

const onLinux = test.runIf(process.platform === "linux");
const digest = (algorithm, bytes, encoding) => createHash(algorithm).update(bytes).digest(encoding);
const refusal = (words) => ({ code: 1, stderr: expect.stringContaining(words) });

async function tarOf(name, body, header = {}) {
  return Buffer.from(await packTar([{ header: { name, size: body.length, mode: 0o755, ...header }, body }]));
}

/** Serves these files on loopback, as they are at each request. */
async function startMirror(files) {
  const server = createServer(({ url }, response) =>
    response.writeHead(files[url] ? 200 : 404).end(files[url]),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/`;
}

function standIn(server, name, body) {
  rmSync(join(server.path, name), { force: true });
  writeFiles(server.path, { [name]: `#!/bin/sh\n${body}\n` });
  chmodSync(join(server.path, name), 0o755);
}

// A hub takes seconds to pack its build, so these steps share one.
onLinux(
  "the line takes a server with no Node from nothing to online, and an uninstall takes it back",
  { timeout: 120_000 },
  async (context) => {
    const hub = await startHub();
    const server = bareServer(context);
    const { key } = await hub.api("keys.create", { kind: "enrol", single_use: true });

    const naming = ["--name", "web-1", "--label", "Env=prod", "--label=role=web"];
    const first = await server.install(hub, naming, { FARHAND_ENROL_KEY: key });
    expect(first, first.stderr).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("Enrolled this machine as web-1"),
    });
    expect(first.stdout + first.stderr + everythingIn(server.farhandHome)).not.toContain(key);
    expect(await hub.api("machines.list")).toMatchObject([
      { hostname: "web-1", online: false, labels: { env: "prod", role: "web" } },
    ]);
    const work = join(server.home, "farhand-work");
    expect(JSON.parse(await server.succeed("remote", "status", "--json"))).toMatchObject({
      enabled: true,
      scope: "system",
      audit_copy: true,
      roots: [work],
      read_roots: ["/var/log"],
    });

    // Run again with its spent key, it keeps the machine and the limits that were set since.
    await server.succeed("remote", "enable", "--root", server.home);
    const again = await server.install(hub, ["--key", key]);
    expect(again).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/enrolled already, as web-1.*Kept the limits/s),
    });

    const daemon = server.start(["daemon"]);
    await daemon.prints("Linked to");
    const exec = async (command) => (await hub.api("exec", { machines: "web-1", command })).results[0];
    expect(await exec("echo $((6 * 7))")).toMatchObject({ stdout: "42\n" });
    for (const path of [
      server.command,
      join(server.lib, "current/dist/main.js"),
      join(server.lib, "installation.json"),
    ])
      expect((await exec(`echo >> "${path}"`)).error.message).toContain("Farhand's own program is closed");

    expect((await server.install(hub, [])).stderr).toContain("keeps its own build until it is restarted");
    const env = { PATH: `${dirname(server.command)}:${server.path}` };
    expect((await server.start(["doctor"], { env }).exited).stdout).toContain(
      `farhand is ${server.command}.`,
    );

    expect(await server.run("uninstall")).toMatchObject(refusal("Add --yes"));
    expect(await server.run("uninstall", "--yes")).toMatchObject(refusal("Stop it first"));
    await daemon.kill("SIGTERM");
    await server.succeed("uninstall", "--yes");
    expect([server.command, server.lib, server.farhandHome, work].filter(existsSync)).toEqual([]);

    await refusesWhatIsWrong(context, hub);
    await fetchesNodeElsewhere(context, hub);
    await limitsDownloads(hub);
  },
);

async function refusesWhatIsWrong(context, hub) {
  const server = bareServer(context);
  const script = await (await hub.request("install.sh", { as: null })).text();
  const run = (text, ...args) =>
    server.sh('text=$1; shift; printf %s "$text" | sh -s -- "$@"', [text, ...args]);

  for (const length of [script.indexOf("umask"), script.lastIndexOf('"$@"'), script.lastIndexOf("}")])
    expect((await run(script.slice(0, length), "--key", hub.key)).code).not.toBe(0);
  expect(await run(script, hub.key)).toMatchObject({ code: 1, stderr: expect.not.stringContaining(hub.key) });
  expect(readdirSync(server.home)).toEqual([]);

  const [, sha256] = /^archive_sha256=(\w+)/m.exec(script);
  const altered = await startMirror({
    [`/install/${sha256}.gz`]: gzipSync(await tarOf("dist/farhand.js", "")),
  });
  expect(await run(script.replace(hub.url, altered), "--key", hub.key)).toMatchObject(
    refusal("the right checksum"),
  );
  expect(existsSync(join(server.home, ".local/lib/farhand"))).toBe(false);

  standIn(server, "getconf", "echo glibc 2.28");
  expect(await run(script, "--key", hub.key)).toMatchObject(
    refusal("has glibc 2.28, and Farhand needs 2.29"),
  );

  for (const host of ["a$(id).localhost", "x';id;'@127.0.0.1"]) {
    const [response] = await once(get(new URL("install.sh", hub.url), { headers: { host } }), "response");
    expect(response.resume().statusCode).toBe(400);
  }
}

async function fetchesNodeElsewhere(context, hub) {
  const server = bareServer(context);
  const [machine, arch] = process.arch === "x64" ? ["aarch64", "arm64"] : ["x86_64", "x64"];
  standIn(server, "uname", `if [ "$1" = -m ]; then echo ${machine}; else echo Linux; fi`);
  standIn(server, "node", "echo 18.19.0");
  const name = `node-${process.version}-linux-${arch}`;
  const tarball = gzipSync(await tarOf(`${name}/bin/node`, `#!/bin/sh\nexec '${process.execPath}' "$@"\n`));
  const [sums, release] = ["SHASUMS256.txt", `${name}.tar.gz`].map((file) => `/${process.version}/${file}`);
  const files = { [release]: tarball, [sums]: `${"0".repeat(64)}  ${name}.tar.gz\n` };
  const env = { FARHAND_NODE_MIRROR: await startMirror(files) };

  expect(await server.install(hub, ["--key", hub.key], env)).toMatchObject(refusal("the right checksum"));
  files[sums] = `${digest("sha256", tarball, "hex")}  ${name}.tar.gz\n`;
  expect(await server.install(hub, ["--key", hub.key, "--name", "arm-1"], env)).toMatchObject({ code: 0 });
  // The key was a person's, and must not stay on a server.
  expect(readFileSync(join(server.farhandHome, "credentials.json"), "utf8")).not.toContain(hub.key);
}

async function limitsDownloads(hub) {
  const { node, archive } = await (await hub.request("install/build.json", { as: null })).json();
  const url = new URL(`install/${node?.sha256 ?? archive}.gz`, hub.url);
  const start = async () => (await once(get(url), "response"))[0];
  const unread = await Promise.all(Array.from({ length: 9 }, start));
  expect(unread.filter(({ statusCode }) => statusCode === 429)).toHaveLength(1);
  for (const response of unread) response.destroy();
  await expect.poll(async () => (await start()).destroy().statusCode).toBe(200);
}

test("a native package that the hub lacks comes from the registry, and only with the pinned hash", async () => {
  const tarball = gzipSync(await tarOf("package/bin/rg", "#!/bin/sh\n"));
  vi.stubEnv("FARHAND_NPM_MIRROR", await startMirror({ "/@made/up/-/up-1.2.3.tgz": tarball }));
  const folder = scratch();
  const pinning = (bytes) => ({
    packages: [
      {
        name: "@made/up",
        version: "1.2.3",
        integrity: `sha512-${digest("sha512", bytes, "base64")}`,
        cpu: [process.arch],
      },
      { name: "for-another", version: "1.0.0", integrity: "", cpu: ["other"] },
    ],
  });
  await expect(addMissingPackages(folder, pinning("other"))).rejects.toThrow("checksum that the build pins");
  expect(readdirSync(folder)).toEqual([]);
  await addMissingPackages(folder, pinning(tarball));
  expect(statSync(join(folder, "node_modules/@made/up/bin/rg")).mode & 0o100).toBeTruthy();
});

test("an archive can write only plain files, inside its own folder", async () => {
  const top = scratch();
  const folder = join(top, "build");
  for (const tar of [await tarOf("../out", "x"), await tarOf("link", "", { type: "symlink", linkname: top })])
    await expect(unpack(tar, folder)).rejects.toThrow("not a file of a build");
  await unpack(await tarOf("program", "x", { mode: 0o4777 }), folder);
  expect([readdirSync(top), statSync(join(folder, "program")).mode & 0o7022]).toEqual([["build"], 0]);
});
