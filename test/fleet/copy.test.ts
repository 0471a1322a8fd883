import { execFileSync, spawnSync } from "node:child_process";
import {
  chmodSync,
  chownSync,
  existsSync,
  linkSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { auditedPaths, digestOf, largeContent, partialsIn, treeOf } from "../support/copying.ts";
import { becomes, startMachine, startMachines } from "../support/fleet.ts";
import { scratch } from "../support/scratch.ts";

async function stage(hostnames = ["alpha"], options = {}) {
  const fleet = await startMachines(hostnames, options);
  const cp = (...args) => fleet.laptop.run("connect", "cp", ...args);
  return { ...fleet, machine: fleet.machines[0], cp };
}

const read = ({ work }, path) => readFileSync(join(work, path), "utf8");
const modeOf = ({ work }, path) => (statSync(join(work, path)).mode & 0o7777).toString(8);
const failure = (words) => ({ code: 1, stderr: expect.stringContaining(words) });
const needRoot = ({ skip }) => process.getuid() !== 0 && skip("only root can give files to other accounts");

test("a tree goes to a machine and comes back the same, with each path audited once", async () => {
  const { hub, laptop, machine, cp } = await stage();
  const odd = ["-rf", "a b", "new\nline", "größe 🌍", "c:d", "~", "back\\slash", "n".repeat(255)];
  laptop.write({
    ...Object.fromEntries(odd.map((name) => [`tree/${name}`, name])),
    ...{ "tree/empty": "", "tree/deep/er/large": largeContent(), "tree/run.sh": "#!/bin/sh\n" },
  });
  mkdirSync(join(laptop.work, "tree/hollow"));
  chmodSync(join(laptop.work, "tree/run.sh"), 0o4700);
  const tree = treeOf(join(laptop.work, "tree"));

  expect(await cp("-r", "tree", "alpha:")).toEqual({
    code: 0,
    stdout: "✓ alpha  11 files copied (24.1 MB)\n",
    stderr: "",
  });
  expect(treeOf(join(machine.work, "tree"))).toEqual(tree);
  expect(await cp("-r", "alpha:tree/", "back")).toMatchObject({ code: 0, stderr: "" });
  expect(treeOf(join(laptop.work, "back"))).toEqual(tree);
  expect([modeOf(machine, "tree/run.sh"), modeOf(laptop, "back/run.sh")]).toEqual(["700", "700"]);

  const paths = ["tree", ...Object.keys(tree).map((path) => `tree/${path}`)];
  const expected = ["copy_write", "copy_read"].flatMap((tool) =>
    paths.map((path) => `ops ${tool} allow ${path}`),
  );
  expect(auditedPaths(machine).sort()).toEqual(expected.sort());
  const actions = JSON.stringify(await hub.api("audit.list")).match(/copy\.\w+/g);
  expect(actions.sort()).toEqual(["copy.read", "copy.write"]);
});

test("a target is a new name or a folder, as for cp", async () => {
  const { laptop, machine, cp } = await stage();
  laptop.write({ a: "a", b: "b", "dir/c": "c", "other/a": "" });
  machine.write({ "there/kept": "" });
  for (const args of [
    "a alpha:renamed",
    "a b alpha:there",
    "-r dir alpha:new",
    "-r dir alpha:new",
    "-r dir/. alpha:there/",
  ])
    expect(await cp(...args.split(" "))).toMatchObject({ code: 0 });
  const made = "new new/c new/dir new/dir/c renamed there there/a there/b there/c there/kept".split(" ");
  expect(Object.keys(treeOf(machine.work))).toEqual(made);

  for (const [args, words] of [
    ["a alpha:missing/", `there is no folder ${machine.work}/missing.`],
    ["a b alpha:renamed", `there is no folder ${machine.work}/renamed.`],
    ["dir alpha:", "Add -r"],
    ["-r dir alpha:renamed", "is not a folder"],
    ["alpha:nothing .", `Could not read alpha:${machine.work}/nothing: no such file`],
    ["a other/a alpha:", "Two sources are called a"],
    ["a b", "Neither side is on a machine"],
    ["alpha:a alpha:b", "Both sides are on machines"],
  ])
    expect(await cp(...args.split(" ")), args).toMatchObject(failure(words));
  expect(Object.keys(treeOf(machine.work))).toEqual(made);
});

test("a copy goes to many, comes into a folder for each, and names the machine that is offline", async () => {
  const { hub, laptop, machines, cp } = await stage(["web-1", "web-2", "web-3"]);
  await machines[2].daemon.kill("SIGTERM");
  await becomes(await hub.connect(), machines[2], false);
  laptop.write({ "app.conf": "new" });
  const sent = await cp("app.conf", "web-*:", "--json", "--max-parallel", "2");
  const files = [{ path: "app.conf", bytes: 3, sha256: digestOf("new") }];
  expect(sent).toMatchObject(failure("web-3 is offline"));
  expect(JSON.parse(sent.stdout).results).toMatchObject([
    { hostname: "web-1", status: "ok", bytes: 3, files, left_out: [] },
    { hostname: "web-2", status: "ok", files },
    { hostname: "web-3", status: "offline", files: [], error: { kind: "offline" } },
  ]);

  machines[1].write({ "app.conf": "changed" });
  expect(await cp("web-*:app.conf", "got")).toMatchObject({ code: 1 });
  expect(Object.keys(treeOf(join(laptop.work, "got")))).toEqual([
    "web-1",
    "web-1/app.conf",
    "web-2",
    "web-2/app.conf",
  ]);
  expect([read(laptop, "got/web-1/app.conf"), read(laptop, "got/web-2/app.conf")]).toEqual([
    "new",
    "changed",
  ]);
});

test("links, FIFOs and names that are not UTF-8 are left out with a line each, and the rest is copied", async () => {
  const { laptop, machine, cp } = await stage();
  const outside = scratch({ secret: "outside" });
  for (const [from, to, args] of [
    [laptop, machine, ["up", "alpha:"]],
    [machine, laptop, ["alpha:down", "."]],
  ]) {
    const name = from === laptop ? "up" : "down";
    from.write({ [`${name}/z`]: "z" });
    symlinkSync(outside, join(from.work, name, "link"));
    execFileSync("mkfifo", [join(from.work, name, "pipe")]);
    writeFileSync(Buffer.concat([Buffer.from(join(from.work, name, "x")), Buffer.of(0xff)]), "");
    const { code, stdout, stderr } = await cp("-r", ...args);
    expect({ code, stdout }).toEqual({ code: 1, stdout: "✗ alpha  1 file copied (1 B), 3 left out\n" });
    expect(stderr).toMatch(
      /^.*link: it is reached by a symbolic link.*\n.*pipe: it is a FIFO.*\n.*not UTF-8.*\n$/,
    );
    expect(readdirSync(join(to.work, name))).toEqual(["z"]);
  }
  expect(await cp("alpha:down/link/secret", ".")).toMatchObject(failure("outside remote.roots"));
  expect(await cp("up/z", "alpha:down/link/")).toMatchObject(failure("outside remote.roots"));
  expect(await cp("up/z", "alpha:down/pipe")).toMatchObject(failure("it is a FIFO"));
  expect(await cp("alpha:down/z", "/dev/null")).toMatchObject(failure("it is a device"));
  expect(readdirSync(outside)).toEqual(["secret"]);
});

test("a link is written through only if it is the target that was named", async () => {
  const { laptop, machine, cp } = await stage();
  const elsewhere = scratch({ file: "kept" });
  machine.write({ "tree/file": "new", "tree/folder/file": "new", "tree/last": "new" });
  mkdirSync(join(laptop.work, "tree"));
  symlinkSync(join(elsewhere, "file"), join(laptop.work, "tree/file"));
  symlinkSync(elsewhere, join(laptop.work, "tree/folder"));
  expect(await cp("-r", "alpha:tree", ".")).toMatchObject({
    code: 1,
    stdout: "✗ alpha  1 file copied (3 B), 2 left out\n",
  });
  expect(treeOf(elsewhere)).toEqual({ file: digestOf("kept") });
  expect(await cp("alpha:tree/file", "tree/file")).toMatchObject({ code: 0 });
  expect(treeOf(elsewhere)).toEqual({ file: digestOf("new") });
});

test("a replaced file keeps its owner and mode, and one with hard links is left alone", async (context) => {
  needRoot(context);
  const { laptop, machine, cp } = await stage();
  laptop.write({ conf: "new", linked: "new" });
  machine.write({ conf: "old", linked: "old" });
  chownSync(join(machine.work, "conf"), 1234, 5678);
  chmodSync(join(machine.work, "conf"), 0o2750);
  linkSync(join(machine.work, "linked"), join(machine.work, "twin"));
  expect(await cp("conf", "linked", "alpha:")).toMatchObject(failure("it has 2 hard links"));
  expect(statSync(join(machine.work, "conf"))).toMatchObject({ uid: 1234, gid: 5678 });
  expect([modeOf(machine, "conf"), read(machine, "conf"), read(machine, "linked")]).toEqual([
    "2750",
    "new",
    "old",
  ]);
});

test("an account that could not keep a file's owner, or may not write it, leaves it as it is", async (context) => {
  needRoot(context);
  const { hub, laptop, cp } = await stage([]);
  const machine = await startMachine(hub, "alpha", { account: { uid: 4321, gid: 4321 } });
  laptop.write({ shared: "new", closed: "new" });
  machine.write({ shared: "old", closed: "old" });
  chmodSync(join(machine.work, "shared"), 0o666);
  const { stderr } = await cp("shared", "closed", "alpha:");
  expect(stderr).toMatch(
    /shared: this account could not keep its owner and group \(0:0\).*\n.*closed: permission denied/,
  );
  expect(treeOf(machine.work)).toEqual({ shared: digestOf("old"), closed: digestOf("old") });
});

test("a file that is a mount point is left as it is", async ({ skip }) => {
  const apart = ["unshare", "--map-root-user", "--mount"];
  if (spawnSync(apart[0], [...apart.slice(1), "true"]).status !== 0)
    skip("this system lets no test have mounts of its own");
  const { laptop, machine } = await stage();
  machine.write({ conf: "new" });
  laptop.write({ conf: "under", mounted: "old" });
  const under = [...apart, "sh", "-c", 'mount --bind mounted conf && exec "$@"', "sh"];
  expect(await laptop.start(["connect", "cp", "alpha:conf", "."], { under }).exited).toMatchObject(
    failure("it is a mount point"),
  );
  expect(treeOf(laptop.work)).toEqual({ conf: digestOf("under"), mounted: digestOf("old") });
});

test("the floor, the rules and plan mode hold, and a caller who would need an approver is told so", async () => {
  const { hub, laptop, machine, cp } = await stage();
  const sam = ["--key", await hub.addUser("sam", "--allow", "run")];
  machine.write({ "open/a": "a", "open/hidden/b": "b", "open/.ssh/id": "key", "open/z": "z", other: "o" });
  machine.setRules({
    allow: ["read_file(open/**)", "file_write(drop/**)"],
    deny: ["read_file(open/hidden/**)"],
  });
  const fetched = await cp("-r", "alpha:open", "alpha:other", ".", ...sam);
  expect(fetched.stderr).toMatch(
    /closed to every caller.*\n.*denies this by the rule.*\n.*other.*Ask an approver of alpha.*\n$/,
  );
  expect(Object.keys(treeOf(laptop.work))).toEqual(["open", "open/a", "open/z"]);

  laptop.write({ large: largeContent(), "drop/c": "c" });
  const before = auditedPaths(machine).length;
  const sent = await cp("-r", "large", "open", "drop", "alpha:./", "--json", ...sam);
  expect(JSON.parse(sent.stdout).results).toMatchObject([{ status: "failed", files: [{ path: "drop/c" }] }]);
  expect(auditedPaths(machine).slice(before)).toEqual([
    "sam copy_write deny large",
    "sam copy_write deny open/a",
    "sam copy_write deny open/z",
    "sam copy_write allow drop",
    "sam copy_write allow drop/c",
  ]);
  expect(await cp("-r", "drop", "alpha:new", "--mode", "plan")).toMatchObject({
    ...failure("In plan mode"),
    stdout: "✗ alpha  0 files copied (0 B), 1 left out\n",
  });
  expect(readdirSync(machine.work)).toEqual(["drop", "open", "other"]);
});

test("a file that can't fit is refused before it fills the disk, and the next is copied", async () => {
  const { laptop, machine, cp } = await stage();
  machine.write({ huge: "", small: "s" });
  truncateSync(join(machine.work, "huge"), 15e12);
  expect(await cp("alpha:huge", "alpha:small", ".")).toMatchObject(failure("error (disk_full)"));
  expect(readdirSync(laptop.work)).toEqual(["small"]);
});

test("a write that fails half way leaves the old file and no partial one", async () => {
  const { laptop, machine } = await stage();
  machine.write({ large: largeContent(), small: "s" });
  laptop.write({ large: "old" });
  const under = ["sh", "-c", 'trap "" XFSZ; ulimit -f 8000; exec "$@"', "sh"];
  const copying = laptop.start(["connect", "cp", "alpha:large", "alpha:small", "."], { under });
  expect(await copying.exited).toMatchObject(failure("large: file too large."));
  expect(treeOf(laptop.work)).toEqual({ large: digestOf("old"), small: digestOf("s") });
  expect(partialsIn(laptop.farhandHome)).toEqual([]);
});

test("a machine's password is asked for", async () => {
  const { laptop, machine, cp } = await stage();
  const env = { FARHAND_MACHINE_PASSWORD: "made-up password" };
  await machine.start(["connect", "password", "set"], { env }).exited;
  laptop.write({ a: "a" });
  expect(await cp("a", "alpha:")).toMatchObject(failure("password"));
  expect(existsSync(join(machine.work, "a"))).toBe(false);
  expect(await laptop.start(["connect", "cp", "a", "alpha:"], { env }).exited).toMatchObject({ code: 0 });
  expect(read(machine, "a")).toBe("a");
});
