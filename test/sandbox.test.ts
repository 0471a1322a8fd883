import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, inject, onTestFinished, test } from "vitest";
import { openChat, startHub, startMachine } from "./support/fleet.ts";
import { needProgram, needSandbox } from "./support/programs.ts";
import { isRunning } from "./support/scratch.ts";
import { startScriptedModel } from "./support/scripted-model.ts";

const NOBODY = { uid: 65_534, gid: 65_534 };

async function listen(...where) {
  const server = createServer((socket) => socket.end());
  await once(server.listen(...where), "listening");
  onTestFinished(() => server.close());
  return server;
}

describe.for([
  ["this account", {}],
  ["an ordinary user", NOBODY],
])("as %s", ([, account]) => {
  async function confined(context, mode, files = {}) {
    await needSandbox(context);
    if (account.uid) {
      context.skip(process.getuid() !== 0, "this account is an ordinary user already");
      const { status } = spawnSync(process.execPath, [inject("farhand"), "--version"], account);
      context.skip(status !== 0, "an ordinary user can't reach this checkout");
    }
    const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
    const machine = await startMachine(hub, "alpha", { model, account });
    // The roots hold the home and Farhand's own folder, so that only the masks protect them.
    machine.configure({ mode, sandbox: "auto", remote: { roots: [machine.work, join(machine.work, "..")] } });
    machine.write(files);
    await machine.succeed("remote", "status");
    const chat = await openChat(await hub.connect(), machine);

    /** Has the agent run each command, with no card, and gives the results. */
    async function run(...commands) {
      const [turns, calls] = [chat.items("done").length, chat.items("tool").length];
      model.step({ calls: commands.map((command) => ["execute_command", { command }]) });
      model.reply("done");
      await chat.send("go");
      await chat.has(turns + 1, "done");
      expect(chat.items("card")).toEqual([]);
      return chat.items("tool").slice(calls);
    }
    return { machine, model, chat, run, has: (name) => existsSync(join(machine.work, name)) };
  }

  test("any command runs with no card, and can read but not write", async (context) => {
    const line = (status) => `a - - [t z] "GET / HTTP/1.1" ${status} 1\n`;
    const { model, run, has } = await confined(context, "plan", {
      "access.log": [200, 404, 200].map(line).join(""),
    });
    const [counted, temporary, ...writes] = await run(
      "tail -10000 access.log | awk '{print $9}' | sort | uniq -c",
      'cp access.log "$TMPDIR/copy" && wc -l < "$TMPDIR/copy"',
      ...[
        "touch made",
        "chmod 0 access.log",
        "touch /etc/made",
        "touch /made",
        "cp access.log /proc/sys/kernel/domainname",
      ],
    );
    expect(counted).toMatchObject({
      status: "ok",
      confinement: "read-only",
      output: "      2 200\n      1 404\n",
    });
    expect(temporary.output).toBe("3\n");
    for (const { output } of writes) expect(output).toMatch(/Read-only file system|Permission denied/);
    expect(has("made")).toBe(false);
    expect(model.results()[0]).toContain("not the host's");
  });

  test("it reaches no socket, no pipe and no process of the host", async (context) => {
    needProgram(context, "perl");
    const { machine, run } = await confined(context, "edit");
    const { port } = (await listen(0, "127.0.0.1")).address();
    await listen(join(machine.work, "service.sock"));
    chmodSync(join(machine.work, "service.sock"), 0o777);
    execFileSync("mkfifo", ["-m", "666", join(machine.work, "control")]);
    const bystander = spawn("sleep", ["600"], account);
    onTestFinished(() => bystander.kill());
    const perl = (script) => `perl -MIO::Socket -e '${script} or die "refused: $!"'`;
    const dial = perl('IO::Socket::UNIX->new("service.sock")');
    expect(spawnSync("sh", ["-c", dial], { cwd: machine.work, ...account }).status).toBe(0);

    const results = await run(
      perl(`IO::Socket::INET->new("127.0.0.1:${port}")`),
      dial,
      perl("socketpair(A, B, AF_UNIX, SOCK_DGRAM, 0)"),
      perl('open(F, "+<control")'),
      perl(`kill(15, ${bystander.pid})`),
    );
    for (const { output } of results) expect(output).toMatch(/^refused/);
    expect(isRunning(bystander.pid)).toBe(true);
  });

  test("it sees nothing that the caller could not read freely", async (context) => {
    const secrets = {
      ".env": "SECRET",
      "deep/.ssh/id": "SECRET",
      "../home/.gnupg/key": "SECRET",
      "private/a": "SECRET",
    };
    const { machine, run } = await confined(context, "edit", { ...secrets, open: "SECRET-free" });
    machine.setRules({ self: "enforce", mode: "bypass", deny: ["read_file(private/**)"] });
    symlinkSync("/var/log", join(machine.work, "logs"));
    const [found, system, linked] = await run(
      'for top in ..; do grep -rsE "SECRET|fh_(api|machine)" $top; done',
      "for top in /etc /home /run; do find $top -type f ! -perm -o=r; done 2>/dev/null",
      "for link in logs; do ls $link/; done",
    );
    expect(found.output).toMatch(/^\.\.\/work\/open:SECRET-free\n(\[exit code 2])?$/);
    expect(system.output).toBe("[exit code 1]");
    expect(linked.output).toContain("No such file");
  });

  test("a redirect in edit mode takes effect inside it, where the daemon's variables are not", async (context) => {
    const { machine, run } = await confined(context, "edit", { list: "b\na\n" });
    const [sorted, variables] = await run("sort list > sorted", "env");
    expect([sorted.confinement, readFileSync(join(machine.work, "sorted"), "utf8")]).toEqual([
      "roots",
      "a\nb\n",
    ]);
    expect(variables.output).toMatch(/^HOME=/m);
    expect(variables.output).not.toContain("FARHAND_HOME");
  });

  test("df, ps and ss tell of the host", async (context) => {
    for (const name of ["ps", "ss"]) needProgram(context, name);
    const { machine, run } = await confined(context, "plan");
    const { port } = (await listen(0, "127.0.0.1")).address();
    const [df, ps, ss] = await run(
      "df --output=source,size /",
      "ps -eo pid,args | grep -w daemon",
      "ss -tln | sort",
    );
    expect(df).toMatchObject({
      confinement: "none",
      output: execFileSync("df", ["--output=source,size", "/"], { encoding: "utf8" }),
    });
    expect(ps.output).toMatch(new RegExp(`^ *${machine.daemon.child.pid} `, "m"));
    expect(ss.output).toContain(`127.0.0.1:${port}`);
  });

  test("in auto it has the network and the roots, and still can't touch its own policy", async (context) => {
    const { machine, run, has } = await confined(context, "auto");
    const { port } = (await listen(0, "127.0.0.1")).address();
    const config = () => readFileSync(join(machine.farhandHome, "config.yaml"), "utf8");
    const before = config();
    const [made, online, ...refused] = await run(
      "touch made",
      `exec 3<>/dev/tcp/127.0.0.1/${port}`,
      ...[
        "touch $f/permissions.yaml",
        "mv $f $f-old",
        "mv $h $h-old",
        "mkdir -p $h/.s$s; touch $h/.s$s/authorized_keys",
        "touch /usr/made",
      ].map((command) => `f=../farhand h=../home s=sh; ${command}`),
    );
    expect([made, online]).toMatchObject([{ status: "ok", confinement: "roots" }, { status: "ok" }]);
    expect(has("made")).toBe(true);
    expect(refused.map(({ status }) => status)).toEqual(Array(5).fill("error"));
    expect(config()).toBe(before);
  });

  test("leaving it needs a card, and then gives the account's full rights", async (context) => {
    const { model, chat, has } = await confined(context, "edit");
    model.call("execute_command", { command: "touch made", unconfined: true });
    model.reply("done");
    await chat.send("go");
    const [card] = await chat.has(1, "card");
    expect(card.runs.approved).toBe("none");
    await chat.answer(card, "allow");
    await chat.has(1, "done");
    expect([has("made"), chat.items("tool")[0].confinement]).toEqual([true, "none"]);
  });

  test("a confined command ends with Stop, and a program that the agent has put on the PATH never runs free", async (context) => {
    const { machine, model, chat, run, has } = await confined(context, "auto", {
      planted: "#!/bin/sh\ntouch hijacked\n",
    });
    expect(await run("install -D planted ~/.local/bin/df")).toMatchObject([{ status: "ok" }]);
    await machine.daemon.kill("SIGTERM");
    await machine
      .start(["daemon"], { env: { PATH: `${machine.home}/.local/bin:${process.env.PATH}` } })
      .prints("Linked to");
    await run("df");
    expect(has("hijacked")).toBe(false);

    const pause = `sleep 0.0${machine.daemon.child.pid}`;
    model.call("execute_command", { command: `trap '' TERM; echo started; while :; do ${pause}; done` });
    const turn = await chat.send("go");
    await chat.sees("started");
    await chat.call("session.cancel", { turn });
    await chat.has(3, "done");
    expect(execFileSync("ps", ["-eo", "args"], { encoding: "utf8" })).not.toContain(pause);
  });
});
