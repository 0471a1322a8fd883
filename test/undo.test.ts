import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { becomes, openChat, startFleet } from "./support/fleet.ts";

const run = (command) => ["execute_command", { command }];
const write = (path, content) => ["file_write", { path, content }];

async function startProject(setUp) {
  const { hub, machine, model } = await startFleet();
  const env = { PATH: process.env.PATH, HOME: machine.home };
  const shell = (line) => execFileSync("sh", ["-ec", line], { cwd: machine.work, env, encoding: "utf8" });
  shell(setUp);
  const connection = await hub.connect();
  async function newChat() {
    const chat = await openChat(connection, machine);
    async function finish(text) {
      const turns = chat.items("done").length;
      await chat.send(text, { typed: true });
      expect((await chat.has(turns + 1, "done")).at(-1).status).toBe("ok");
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
      report: (command) => finish(command).then(() => chat.items("report").at(-1).text),
    };
  }
  const read = (...names) => names.map((name) => readFileSync(join(machine.work, name), "utf8").trim());
  return { machine, model, connection, shell, read, newChat, chat: await newChat() };
}

test("/undo and /redo reverse what tools and commands did, across a restart, and leave git alone", async () => {
  const { machine, model, connection, shell, chat } = await startProject(`
    mkdir -p old/deep linked real to-file; echo build/ > .gitignore; ln -s edited link
    for name in edited changed deleted moved script to-dir old/deep/a linked/a real/a to-file/a; do echo $name > $name; done
    chmod 600 deleted; chmod 700 old; git init -q; git add .; echo unstaged >> changed`);
  const state = () =>
    shell(`find . -name build -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} + | sort`);
  const start = state();
  await chat.turn("first", write("earlier", "1"));
  const before = state();
  await chat.turn(
    "second",
    ["file_edit", { path: "edited", old_text: "edited", new_text: "by a tool" }],
    write("new/deep/file", "by a tool"),
    run(`echo more >> edited; printf '\\0\\377' > changed; rm -r deleted old to-file to-dir linked; mv moved renamed
      chmod +x script; ln -sf script link; ln -s real linked; echo now > to-file; mkdir to-dir build; touch to-dir/a build/out`),
  );
  const after = state();
  await chat.turn("a turn that changes nothing", run("sh -c true"));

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

test("/undo leaves a person's and another session's work, and shows each conflict", async () => {
  const { machine, model, shell, read, chat, newChat } = await startProject(
    "for name in mine hers theirs between reverted; do echo old > $name; done; truncate -s 11M large",
  );
  const other = await newChat();
  const hold = "touch ../held; until [ -e ../go ]; do sleep 0.02; done";
  model.call(
    ...run(`for name in mine hers theirs between reverted large; do echo turn >> $name; done; ${hold}`),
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

  expect((await chat.report("/undo")).split("\n")).toEqual([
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
  ]);
  const names = ["mine", "hers", "theirs", "during", "between", "untouched"];
  expect(read(...names)).toEqual(["old", "person", "session", "session", "personagain", "person"]);
  machine.write({ mine: "person" });
  expect(await chat.report("/redo")).toMatch(/^Could not redo.*mine: it has changed since$/s);
});

test("a snapshot that is used again misses no change, and a directory that is too large is reported", async () => {
  const { shell, read, chat } = await startProject("mkdir dir; echo old > dir/a; echo old > b");
  // A snapshot is kept only of files that have been still for a tick of the coarsest file system's clock.
  const made = Date.now();
  await expect.poll(() => Date.now() - made).toBeGreaterThan(2_100);
  await chat.turn("look", run("sh -c true"));
  await chat.turn("same size", run("sh -c true"), run("echo new > dir/a"));
  shell("echo own > b");
  await chat.turn("add", run("touch dir/c"));
  expect(await chat.report("/undo")).toMatch(/"add"\.\nRemoved:\n {2}dir\/c$/);
  expect(await chat.report("/undo")).toMatch(/"same size"\.\nRestored:\n {2}dir\/a$/);
  expect(read("dir/a", "b")).toEqual(["old", "own"]);

  shell("truncate -s 9M $(seq 25)");
  await chat.turn("large", run("echo command > b"), write("dir/a", "tool"));
  expect(await chat.report("/undo")).toMatch(
    /dir\/a\nWhat its commands changed was not recorded: .*over 200 MB/,
  );
  expect(read("dir/a", "b")).toEqual(["old", "command"]);
});
