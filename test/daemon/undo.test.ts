import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openCards } from "../../src/protocol/transcript.ts";
import { becomes, openChat, startFleet } from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";
import { needSandbox } from "../support/programs.ts";

const run = (command) => ["execute_command", { command }];
const change = (command) => ["execute_command", { command, unconfined: true }];
const WAIT = "until [ -e ../go ]; do sleep 0.02; done";
const write = (path, content) => ["file_write", { path, content }];

/** The folder that a report names for what was "overwritten", or "not restored". */
const keptIn = (report, what) => new RegExp(`${what} \\w+ kept for 30 days in (.+)`).exec(report)[1];
const kept = (report, what, name) => readFileSync(join(keptIn(report, what), name), "utf8").trim();

/** A snapshot is kept only of files that have been still for a tick of the coarsest file system's clock. */
function stillForATick() {
  const made = Date.now();
  return expect.poll(() => Date.now() - made).toBeGreaterThan(2_100);
}

/** A machine on the product's defaults, whose owner allows every card. */
async function startProject(context, setUp) {
  await needSandbox(context);
  const { hub, machine, model } = await startFleet();
  const env = { PATH: process.env.PATH, HOME: machine.home };
  const shell = (line) =>
    execFileSync("sh", ["-ec", line], { cwd: machine.work, env, encoding: "utf8", timeout: 20_000 });
  shell(setUp);
  const connection = await hub.connect();
  async function newChat() {
    const chat = await openChat(connection, machine);
    const answered = new Set();
    async function finish(text, status = "ok") {
      const turns = chat.items("done").length;
      await chat.send(text, { typed: true });
      async function ended() {
        for (const card of openCards(chat.transcript()).filter(({ id }) => !answered.has(id))) {
          answered.add(card.id);
          await chat.answer(card, "allow");
        }
        return chat.items("done")[turns]?.status;
      }
      await expect.poll(ended, { interval: 10 }).toBeDefined();
      expect(await ended(), chat.items("report").at(-1)?.text).toBe(status);
    }
    return {
      ...chat,
      /** A turn that makes these calls, one a step. */
      turn(text, ...calls) {
        for (const call of calls) model.call(...call);
        model.reply("ok");
        return finish(text);
      },
      finish,
      report: (command, status = "ok") =>
        finish(command, status).then(() => chat.items("report").at(-1).text),
    };
  }
  const read = (...names) => names.map((name) => readFileSync(join(machine.work, name), "utf8").trim());
  return { machine, model, connection, shell, read, newChat, chat: await newChat() };
}

test("/undo and /redo reverse what tools and commands did, across a restart, and leave git alone", async (context) => {
  useProcesses("daemon");
  const { machine, model, connection, shell, chat } = await startProject(
    context,
    `
    mkdir -p old/deep linked real to-file; echo build/ > .gitignore; ln -s edited link
    for name in edited changed deleted moved script to-dir old/deep/a linked/a real/a to-file/a; do echo $name > $name; done
    chmod 600 deleted; chmod 700 old; git init -q; git add .; echo unstaged >> changed`,
  );
  const state = () =>
    shell(`find . -name build -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} + | sort`);
  const start = state();
  await chat.turn("first", write("earlier", "1"));
  const before = state();
  await chat.turn(
    "second",
    ["file_edit", { path: "edited", old_text: "edited", new_text: "by a tool" }],
    write("new/deep/file", "by a tool"),
    change(`echo more >> edited; printf '\\0\\377' > changed; rm -r deleted old to-file to-dir linked; mv moved renamed
      chmod +x script; ln -sf script link; ln -s real linked; echo now > to-file; mkdir to-dir build; touch to-dir/a build/out`),
  );
  const after = state();
  await chat.turn("a turn that changes nothing", change("sh -c true"));

  await machine.crash();
  await becomes(connection, machine, false);
  await machine.restart();
  const report = await chat.report("/undo");
  expect(report).toMatch(
    /^Undid the file changes of "second"\.\nRestored:\n.* {2}moved\n.*Removed:\n.* {2}renamed/s,
  );
  expect(report).not.toContain("Left alone");
  expect(state()).toBe(before);
  expect(existsSync(join(machine.work, "build/out"))).toBe(true);

  expect(await chat.report("/redo")).not.toContain("Left alone");
  expect(state()).toBe(after);
  for (const _turn of ["second", "first"]) await chat.report("/undo");
  expect(state()).toBe(start);
  expect(await chat.report("/undo")).toBe("There is nothing to undo.");
  await chat.turn("third", write("later", "3"));
  expect(JSON.stringify(model.requests.at(-1).body)).toContain("Undid the file changes");
  expect(await chat.report("/redo")).toBe("There is nothing to redo.");
});

test("/undo leaves a person's and another session's work, and shows each conflict", async (context) => {
  const { machine, model, shell, read, chat, newChat } = await startProject(
    context,
    "for name in mine hers theirs between reverted; do echo old > $name; done; truncate -s 11M large",
  );
  const other = await newChat();
  const hold = `touch ../held; ${WAIT}`;
  model.call(
    ...change(`for name in mine hers theirs between reverted large; do echo turn >> $name; done; ${hold}`),
  );
  const turn = chat.finish("change them");
  await expect.poll(() => existsSync(join(machine.work, "../held"))).toBe(true);
  await other.turn("meanwhile", write("during", "session"));
  model.respond((response, open) => {
    machine.write({ between: "person", untouched: "person" });
    const writer = open();
    writer.call({ id: "last", tool: "execute_command", input: { command: "echo again >> between" } });
    writer.end();
    response.end();
  });
  model.reply("ok");
  shell("touch ../go");
  await turn;
  machine.write({ hers: "person", reverted: "old\n" });
  await other.turn("later", write("theirs", "session"));

  await chat.call("session.configure", { id: "to-plan-mode", mode: "plan" });
  await chat.send("/undo", { typed: true });
  expect((await chat.has(1, "error"))[0].message).toContain("plan mode");
  await chat.has(2, "done");
  await chat.call("session.configure", { id: "to-edit-mode", mode: "edit" });

  const report = await chat.report("/undo", "error");
  expect(report.split("\n")).toEqual([
    'Undid the file changes of "change them".',
    "Restored:",
    "  mine",
    "Left alone:",
    "  between: something else changed it during the turn",
    "  during: another session was changing files here at the same time",
    "  hers: it has changed since",
    "  large: it is over 10 MB, or could not be read",
    "  reverted: it is that way already",
    "  theirs: it has changed since",
    "Changed, and not tracked:",
    `  ${join(machine.work, "../go")}`,
    `  ${join(machine.work, "../held")}`,
    expect.stringContaining("What was removed or overwritten is kept"),
    expect.stringContaining("The versions that were not restored are kept"),
  ]);
  expect(["hers", "between", "between.~1~"].map((name) => kept(report, "not restored", name))).toEqual([
    "old",
    "old",
    "person",
  ]);
  const names = ["mine", "hers", "theirs", "during", "between", "untouched"];
  expect(read(...names)).toEqual(["old", "person", "session", "session", "personagain", "person"]);
  machine.write({ mine: "person" });
  expect(await chat.report("/redo", "error")).toMatch(/^Could not redo.*mine: it has changed since\n/s);
});

test("a snapshot that is used again misses no change, and a directory that is too large is reported", async (context) => {
  const { shell, read, chat } = await startProject(context, "mkdir dir; echo old > dir/a; echo old > b");
  await stillForATick();
  await chat.turn("look", change("sh -c true"));
  await chat.turn("same size", change("sh -c true"), change("sed -i s/old/new/ dir/a"));
  shell("echo own > b");
  await chat.turn("add", change("touch dir/c"));
  expect(await chat.report("/undo")).toMatch(/"add"\.\nRemoved:\n {2}dir\/c\nWhat/);
  expect(await chat.report("/undo")).toMatch(/"same size"\.\nRestored:\n {2}dir\/a\nWhat/);
  expect(read("dir/a", "b")).toEqual(["old", "own"]);

  shell("truncate -s 9M $(seq 25)");
  await chat.turn("large", change("sed -i s/own/command/ b"), write("dir/a", "tool"));
  expect(await chat.report("/undo", "error")).toMatch(
    /dir\/a\n.*What its commands changed was not recorded: .*over 200 MB/s,
  );
  expect(read("dir/a", "b")).toEqual(["old", "command"]);
});

test.for([
  ["over 10 MB", "yes line | head -c 14000000 > app.log", "gzip app.log"],
  ["ignored", "echo '*.log' > .gitignore; echo line > app.log", "gzip app.log"],
  [
    "in an ignored folder",
    "mkdir logs; echo logs/ > .gitignore; echo line > logs/a",
    "gzip logs/a; mv logs/a.gz app.log.gz",
  ],
  ["outside, and emptied", "echo line > ../a", "gzip -c ../a > app.log.gz; truncate -s 0 ../a"],
])("/undo leaves the archive of a log that is %s, and fails", async ([, setUp, command], context) => {
  const { shell, chat } = await startProject(context, setUp);
  await chat.turn("compress", change(command));
  expect(await chat.report("/undo", "error")).toMatch(
    /^Could not undo.*app.log.gz: it may hold what is left of /s,
  );
  expect(shell("zcat app.log.gz | head -n 1")).toBe("line\n");
});

test("a file that a person saved during a command outlasts /undo, the next turn and the chat", async (context) => {
  const { machine, shell, chat } = await startProject(context, "true");
  const turn = chat.turn("build", change(`touch built; ${WAIT}`));
  await expect.poll(() => existsSync(join(machine.work, "built"))).toBe(true);
  shell("echo essay > mine; touch ../go");
  await turn;
  const report = await chat.report("/undo");
  expect(report).toContain("Removed:\n  built\n  mine\n");
  await chat.turn("next", write("other", "1"));
  await chat.call("session.delete");
  expect(kept(report, "overwritten", "mine")).toBe("essay");
});

test("/undo stops at a turn whose changes were not recorded, and the command line then fails", async (context) => {
  useProcesses("daemon");
  const { machine, model, connection, shell, read, chat } = await startProject(
    context,
    "echo '*.conf' > .gitignore; echo old | tee a b.conf > ../c",
  );
  await chat.turn("earlier", write("earlier", "1"));
  await chat.turn("ignored", change("sed -i s/old/new/ b.conf"));
  await chat.turn("outside", change("sed -i s/old/new/ ../c"));
  model.call(...change("echo new > a; until [ -e ../go ]; do sleep 0.05; done"));
  await chat.send("cut short");
  await chat.answer((await chat.has(3, "card"))[2], "allow");
  await expect.poll(() => read("a")).toEqual(["new"]);
  await machine.crash();
  await becomes(connection, machine, false);
  await machine.restart();
  shell("touch ../go");
  await chat.has(4, "done");

  const report = await chat.report("/undo", "error");
  expect(report).toMatch(/^Could not undo .*"cut short".*was not recorded: Farhand stopped/s);
  expect(kept(report, "not restored", "a")).toBe("old");
  expect(await chat.report("/undo", "error")).toMatch(/^Could not undo .*"outside".*not tracked:\n .*\/c$/s);
  expect(await machine.run("ask", "alpha", "--session", chat.session, "/undo")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("not tracked:\n  b.conf"),
    stderr: expect.stringContaining('Another /undo would go on to "earlier"'),
  });
  expect(shell("cat earlier")).toBe("1");
});

test("a redirect that needs no card is undone, though its file is ignored, in a vast directory or now past 10 MB", async (context) => {
  const { read, chat } = await startProject(
    context,
    "echo '*.log' > .gitignore; echo old | tee f a.log > grown; truncate -s 9M $(seq 25)",
  );
  await chat.turn("sort", run("sort f > f; sort a.log > a.log; cat 1 2 >> grown"));
  expect([read("f", "a.log"), chat.items("card")]).toEqual([["", ""], []]);
  await chat.report("/undo");
  expect(read("f", "a.log", "grown")).toEqual(["old", "old", "old"]);
});

test("a redirect that is made after its call has returned is undone", async (context) => {
  const { shell, read, chat } = await startProject(context, "echo old > f");
  await chat.turn("slow", [
    "execute_command",
    { command: `${WAIT}; echo new > f`, unconfined: true, timeout: 0 },
  ]);
  shell("touch ../go");
  await expect.poll(() => read("f")).toEqual(["new"]);
  await chat.report("/undo");
  expect(read("f")).toEqual(["old"]);
});

test("a redirect onto a file that is too large to copy asks first", async (context) => {
  const { model, shell, chat } = await startProject(context, "yes line | head -c 12000000 > f");
  model.call(...run("sort f > f"));
  model.reply("ok");
  await chat.send("sort it");
  const [card] = await chat.has(1, "card");
  expect(card.reason).toContain("/undo could not restore it");
  await chat.answer(card, "deny");
  await chat.has(1, "done");
  expect(shell("wc -c < f").trim()).toBe("12000000");
});

test("no copy is kept of a file of credentials", async (context) => {
  const { machine, shell, read, chat } = await startProject(
    context,
    "echo first-value | tee .env tls.key > .pgpass; echo plain > a",
  );
  await stillForATick();
  await chat.turn("rotate", change("sed -i s/first/second/ .env; touch b"), write("tls.key", "second-value"));
  expect(await chat.report("/undo", "error")).toMatch(
    /Removed:\n {2}b\n.*\.env: it may hold credentials.*tls.key: it may/s,
  );
  expect(read(".env", "tls.key")).toEqual(["second-value", "second-value"]);
  const stored = shell(`cd ${machine.farhandHome}/state; find undo undone snapshots -type f -exec cat {} +`);
  expect(stored).toContain("plain");
  expect(stored).not.toContain("-value");
});
