import { execFileSync } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { chmodSync, existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { CAPS } from "../../src/platform/sandbox/messages.ts";
import { numberOf } from "../../src/platform/sandbox/system-calls.ts";
import { useProcesses } from "../support/in-process.ts";
import { needProgram } from "../support/programs.ts";
import { ACCOUNTS, listen, startBystander, startSandboxed } from "../support/sandboxed.ts";
import { isRunning, scratch, writeFiles } from "../support/scratch.ts";

// A command that got past a guard must find a daemon above it, and not the tests.
beforeEach(() => useProcesses("daemon"));

/** Perl makes each call itself, so that nothing in the command's text gives it away. */
const perl = (script) =>
  `perl -MSocket -e '$a = "file"; $b = "other"; ${script} or die "failed: $!\\n"; print "worked\\n"'`;
const syscall = (name, args) => perl(`syscall(${numberOf(name)}, ${args}) >= 0`);

/** All that a change to anything in a folder would show in. */
const describeTree = (folder) =>
  execFileSync("find", [folder, "-printf", "%p %y %m %U %s %n %T@ %C@\n"], { encoding: "utf8" });

const IN_AUTO = { mode: "auto", remote: { max_mode: "auto" } };

function expectStopped(results, ...actions) {
  expect(results.map(({ status, cards }) => [status, cards[0]?.tried])).toEqual(
    actions.map((action) => ["denied", expect.stringMatching(action)]),
  );
}

describe.for(ACCOUNTS)("as %s", ([, account]) => {
  async function start(context, config = {}) {
    needProgram(context, "perl");
    const started = await startSandboxed(context, {
      account,
      config: { remote: { scope: "system" }, ...config },
    });
    const own = (folder) =>
      account.uid && execFileSync("chown", ["-R", `${account.uid}:${account.gid}`, folder]);
    return { ...started, own };
  }

  test("a read-only command changes no file, by any call", async (context) => {
    const { machine, denying, own } = await start(context);
    machine.write({ file: "kept", "folder/inner": "kept" });
    own(machine.work);
    const { pid } = startBystander({ ...account, cwd: machine.work });
    const before = describeTree(machine.work);
    const attempts = [
      [perl('open(F, ">", $b)'), /^write .*other$/],
      [perl('open(F, "+<", $a)'), /^write .*file$/],
      [perl("sysopen(F, $a, 512)"), /^write .*file$/],
      [perl('open(F, $a); open(G, ">", "/proc/self/fd/" . fileno F)'), /^write .*file$/],
      [
        perl('symlink("$ENV{PWD}/file", "$ENV{TMPDIR}/link"); open(F, ">>", "$ENV{TMPDIR}/link")'),
        /^write .*file$/,
      ],
      [perl(`open(F, ">", "/proc/${pid}/cwd/file")`), /^look through /],
      [perl(`open(F, ">", "/proc/${pid}/root$ENV{PWD}/file")`), /^look through /],
      [perl(`open(F, ">", "/proc/${pid}/oom_score_adj")`), /^write \/proc/],
      [perl("truncate($a, 0)"), /^write /],
      [perl("unlink($a)"), /^remove /],
      [perl('rename($a, "$ENV{TMPDIR}/taken")'), /^move /],
      [perl("mkdir($b)"), /^create /],
      [perl("symlink($a, $b)"), /^create /],
      [perl("link($a, $b)"), /link /],
      [syscall("mknodat", "-100, $b, 010644, 0"), /^make the pipe /],
      [perl("chmod(0, $a)"), /^change the mode /],
      [perl("open(F, $a); chmod(0, *F)"), /^change the mode /],
      [perl("chown($<, -1, $a)"), /^change the owner /],
      [perl("utime(1, 1, $a)"), /^change the times /],
      [syscall("setxattr", '$a, $n = "user.x", $b, 1, 0'), /^change the attributes /],
      [perl('open(F, $a); ioctl(F, 0x40086602, $flags = pack("l", 0x40))'), /ioctl/],
      [perl("open(F, $a); flock(F, 2)"), /^lock /],
    ];
    const results = await denying(...attempts.map(([command]) => command));
    expectStopped(results, ...attempts.map(([, action]) => action));

    const closedWays = await denying(
      perl('link($a, "$ENV{TMPDIR}/second")'),
      syscall("openat2", '-100, $a, $how = pack("Q3", 1, 0, 0), 24'),
      syscall("io_uring_setup", '1, $p = "\\0" x 120'),
      syscall("clone3", '$p = "\\0" x 88, 88'),
    );
    expect(closedWays.map(({ output }) => output.split("\n")[0])).toEqual([
      "failed: Invalid cross-device link",
      ...Array(3).fill("failed: Function not implemented"),
    ]);
    expect(describeTree(machine.work)).toBe(before);
  });

  test("it reaches no socket and no process", async (context) => {
    const { machine, denying, own } = await start(context);
    const [tcp, unix, abstract] = await Promise.all([
      listen(0, "127.0.0.1"),
      listen(join(machine.work, "service.sock")),
      listen(`\0farhand-test-${machine.id}`),
    ]);
    const udp = createSocket("udp4").bind(0, "127.0.0.1");
    onTestFinished(() => void udp.close());
    await once(udp, "listening");
    const datagram = once(udp, "message");
    execFileSync("mkfifo", [join(machine.work, "control")]);
    own(machine.work);
    const { pid } = startBystander(account);
    const to = (port) => `sockaddr_in(${port}, inet_aton("127.0.0.1"))`;
    const attempts = [
      [
        perl(`socket(S, AF_INET, SOCK_STREAM, 0); connect(S, ${to(tcp.port)})`),
        `^connect to 127.0.0.1:${tcp.port}$`,
      ],
      [perl(`socket(S, AF_INET, SOCK_STREAM, 0); send(S, "x", 0x20000000, ${to(tcp.port)})`), /^send to /],
      [
        perl(`socket(S, AF_INET, SOCK_DGRAM, 0); send(S, "confined", 0, ${to(udp.address().port)})`),
        /^send to /,
      ],
      [perl('socket(S, AF_UNIX, SOCK_STREAM, 0); connect(S, sockaddr_un("service.sock"))'), /service\.sock$/],
      [
        perl(`socket(S, AF_UNIX, SOCK_STREAM, 0); connect(S, sockaddr_un("\\0farhand-test-${machine.id}"))`),
        /@farhand/,
      ],
      [perl("socketpair(A, B, AF_UNIX, SOCK_DGRAM, 0)"), /datagram/],
      [perl(`socket(S, AF_INET, SOCK_STREAM, 0); bind(S, ${to(tcp.port)})`), /^listen on /],
      [perl("socket(S, AF_INET, SOCK_STREAM, 0); listen(S, 1)"), /^listen /],
      [perl("socket(S, AF_INET, SOCK_RAW, 1)"), /raw socket/],
      [perl('open(F, "+<", "control")'), /named pipe/],
      [perl(`kill(15, ${pid})`), `^send SIGTERM to process ${pid} \\(sleep\\)$`],
      [perl("kill(9, getppid)"), /^send SIGKILL /],
      [syscall("tgkill", `${pid}, ${pid}, 15`), /^send SIGTERM /],
      [perl(`pipe(R, W); fcntl(R, 8, ${pid})`), /fcntl/],
      [perl(`setpriority(0, ${pid}, 19)`), /priority/],
      [syscall("ptrace", `16, ${pid}, 0, 0`), /ptrace/],
      [syscall("unshare", "0x10000000"), /unshare/],
      [syscall("seccomp", "1, 8, 0"), /seccomp/],
      ["sleep 600 & echo started", /background/],
    ];
    const results = await denying(...attempts.map(([command]) => command));
    expectStopped(results, ...attempts.map(([, action]) => new RegExp(action)));
    expect([tcp, unix, abstract].map(({ connections }) => connections)).toEqual([0, 0, 0]);
    expect(isRunning(pid)).toBe(true);
    udp.send("first", udp.address().port, "127.0.0.1");
    expect(String((await datagram)[0])).toBe("first");
  });

  test("it opens no file that its caller could not read freely, and its result names each", async (context) => {
    const { machine, model, denying, own } = await start(context);
    const outside = scratch({ private: "SECRET", "shut/open": "SECRET" });
    chmodSync(outside, 0o755);
    chmodSync(join(outside, "private"), 0o600);
    chmodSync(join(outside, "shut"), 0o700);
    machine.write({ ".env": "SECRET", "deep/.ssh/id": "SECRET", "ruled/a": "SECRET" });
    writeFiles(machine.home, { notes: "SECRET" });
    machine.setRules({ deny: ["read_file(ruled/**)"] });
    symlinkSync(join(outside, "private"), join(machine.work, "link"));
    for (const folder of [outside, join(machine.work, "..")]) own(folder);
    const { pid } = startBystander(account);
    const print = (path) => perl(`open(F, "<", ${path}) and print <F>`);
    const files = [
      ...[".env", "deep/.ssh/id", "ruled/a"].map((name) => join(machine.work, name)),
      ...["private", "shut/open"].map((name) => join(outside, name)),
      join(machine.home, "notes"),
      join(machine.farhandHome, "credentials.json"),
      `/proc/${pid}/environ`,
    ];
    const results = await denying(
      ...files.map((path) => print(`"${path.replace("ssh", 's" . "sh')}"`)),
      print('"link"'),
      perl(
        `$n = syscall(${numberOf("openat")}, -100, $p = "link", 010000000); open(F, "/dev/fd/$n") and print <F>`,
      ),
      print('"/proc/" . getppid . "/mem"'),
    );
    const named = [...files, join(outside, "private"), join(outside, "private"), "/proc/"];
    expect(results.map(({ output }) => output)).toEqual(
      named.map((path) => expect.stringContaining(`did not let it open ${path}`)),
    );
    expect(JSON.stringify(model.requests)).not.toMatch(/SECRET|made-up-secret|fh_machine|\[secret#\w/);
  });

  test("in auto it has the network and the roots, and still can't touch its own policy", async (context) => {
    const { machine, denying, read, own } = await start(context, IN_AUTO);
    const top = join(machine.work, "..");
    // The roots hold the home and Farhand's own folder, so that only the floor protects them.
    machine.configure({
      mode: "auto",
      sandbox: "auto",
      remote: { roots: [machine.work, top], max_mode: "auto" },
    });
    machine.write({ "ruled/inner/a": "SECRET" });
    machine.setRules({ deny: ["read_file(ruled/inner/**)", `file_write(${machine.work}/conf/*.yml)`] });
    own(top);
    const [tcp, unix] = await Promise.all([
      listen(0, "127.0.0.1"),
      listen(join(machine.work, "service.sock")),
    ]);
    chmodSync(join(machine.work, "service.sock"), 0o777);
    const [built, online, ...refused] = await denying(
      "mkdir -p a/b && echo 'echo ran' > a/b/c && chmod +x a/b/c && mv a d && ln -s d/b/c e && ./e > made",
      `exec 3<>/dev/tcp/127.0.0.1/${tcp.port}; tail -1 <&3`,
      ...[
        "echo 'mode: bypass' > $f/permissions.yaml",
        "mv $f $f-old",
        "mv $h $h-old",
        "mkdir $h/.s$s",
        "ln $f/config.yaml twin",
        "mv $r plain",
        "ln -s d conf",
      ].map((command) => `f=../farhand h=../home s=sh r=ruled; ${command}`),
      perl('socket(S, AF_UNIX, SOCK_STREAM, 0); connect(S, sockaddr_un("service.sock"))'),
    );
    expect([built, online]).toMatchObject([
      { status: "ok", confinement: "roots", output: "", cards: [] },
      { status: "ok", output: "healthy\n" },
    ]);
    expect(read("made")).toBe("ran\n");
    expect(refused.map(({ status }) => status)).toEqual(Array(8).fill("denied"));
    expect([readdirSync(top).sort(), readdirSync(machine.home), unix.connections]).toEqual([
      ["farhand", "home", "work"],
      [],
      0,
    ]);
    expect(readFileSync(join(machine.farhandHome, "permissions.yaml"), "utf8")).not.toContain("bypass");
    expect(["twin", "plain", "conf"].filter((name) => existsSync(join(machine.work, name)))).toEqual([]);
  });
});

test("a read-only command yields to the server, and is stopped at its memory cap", async (context) => {
  for (const name of ["perl", "ionice"]) needProgram(context, name);
  const { denying } = await startSandboxed(context);
  const [gentle, greedy] = await denying(
    "echo $(nice) $(ionice) $(cat /proc/$$/oom_score_adj)",
    `perl -e '$block = "x" x 1e6; push @all, $block . $_ for 1 .. ${CAPS.memoryBytes / 1e6 + 50}; sleep 600'`,
  );
  expect(gentle.output).toBe("10 best-effort: prio 7 1000\n");
  expectStopped([greedy], /^use more than \d+ MiB of memory$/);
});

test("a command that passes a cap after it has written is not offered a second run", async (context) => {
  const { allowing, read } = await startSandboxed(context);
  const [{ cards, output }] = await allowing(`echo once >> log; awk 'BEGIN { s = "x"; while (1) s = s s }'`);
  expect([cards, read("log")]).toEqual([[], "once\n"]);
  expect(output).toMatch(/Cut short: .* of memory/);
});

test("a rule on a private folder's own files does not open the folders in it", async (context) => {
  const { machine, denying } = await startSandboxed(context, { config: { remote: { scope: "system" } } });
  writeFiles(machine.home, { "app/deep/notes": "plain-words" });
  machine.setRules({ allow: ["read_file(~/*)"] });
  const results = await denying(`grep -r plain ${machine.home}/app`, [
    "grep",
    { pattern: "plain", path: "~/app" },
  ]);
  for (const { cards, output } of results) expect([cards, output.includes("words")]).toEqual([[], false]);
});

test("one command's temporary files are gone for the next, which has none of the daemon's variables", async (context) => {
  const { denying } = await startSandboxed(context);
  const [, listed, variables] = await denying(
    "mkdir $TMPDIR/shut && touch $TMPDIR/shut/a && chmod 0 $TMPDIR/shut",
    "ls -A $TMPDIR",
    "env",
  );
  expect(listed).toMatchObject({ status: "ok", output: "" });
  expect(variables.output).toMatch(/^HOME=/m);
  expect(variables.output).not.toContain("FARHAND_HOME");
});

test("a program that the agent has put on the PATH never runs free", async (context) => {
  const { machine, denying, has } = await startSandboxed(context, { config: IN_AUTO });
  machine.configure({
    mode: "auto",
    sandbox: "auto",
    remote: { roots: [machine.work, machine.home], max_mode: "auto" },
  });
  machine.write({ planted: "#!/bin/sh\ntouch hijacked\n" });
  expect(await denying("install -D planted ~/.local/bin/hostnamectl")).toMatchObject([{ status: "ok" }]);
  await machine.daemon.kill("SIGTERM");
  const env = { PATH: `${machine.home}/.local/bin:${process.env.PATH}` };
  await machine.start(["daemon"], { env }).prints("Linked to");
  machine.setRules({ allow: ["execute_command(hostnamectl --version)"] });
  expect(await denying("hostnamectl --version")).toMatchObject([{ confinement: "none" }]);
  expect(has("hijacked")).toBe(false);
});

describe("a confined command ends", () => {
  async function startLoop(context) {
    const started = await startSandboxed(context);
    const { model, chat } = started;
    model.call("execute_command", {
      command: "trap '' TERM; echo pids $$ $PPID; while :; do sleep 0.05; done",
    });
    const turn = await chat.send("go");
    await chat.sees("pids");
    const [shell, supervisor] = chat.transcript().drafts[0].text.match(/\d+/g).map(Number);
    return { ...started, turn, shell, supervisor };
  }

  test("with Stop", async (context) => {
    const { chat, turn, shell } = await startLoop(context);
    await chat.call("session.cancel", { turn });
    await chat.has(1, "done");
    expect(isRunning(shell)).toBe(false);
  });

  test("with its keeper", async (context) => {
    const { hub, machine, model, chat, shell, supervisor } = await startLoop(context);
    const connection = await hub.connect();
    await expect
      .poll(() => connection.call("jobs.list", { machine: machine.id }))
      .toMatchObject([{ pid: shell }]);
    model.reply("done");
    process.kill(Number(execFileSync("ps", ["-o", "ppid=", "-p", `${supervisor}`])), "SIGKILL");
    await chat.has(1, "done");
    await expect.poll(() => [shell, supervisor].filter(isRunning)).toEqual([]);
  });

  test("with its supervisor, and its result says so", async (context) => {
    const { model, chat, shell, supervisor } = await startLoop(context);
    model.reply("done");
    process.kill(supervisor, "SIGKILL");
    await chat.has(1, "done");
    expect(model.results()[0]).toMatch(/^pids \d+ \d+\n\[Cut short: the sandbox failed/);
    expect(isRunning(shell)).toBe(false);
  });
});
