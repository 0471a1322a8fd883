import fs from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { scratch, writeFiles } from "../../../../test/support/scratch.ts";
import { farhandPaths } from "../../../config/paths.ts";
import { AuditLog } from "../../audit/log.ts";
import { localPrincipal } from "../../auth/principal.ts";
import { PathGate } from "../../gate/path-gate.ts";
import { thisMachine } from "../../machine/machine.ts";
import { ChangeRecorder } from "./recorder.ts";
import { reverse } from "./reverse.ts";

const NO_JOBS = { of: () => [] };

async function newMachine(quotaBytes = undefined) {
  const machine = await thisMachine(farhandPaths({ FARHAND_HOME: scratch() }));
  const errors = [];
  const recorder = new ChangeRecorder(
    machine,
    NO_JOBS,
    { error: (...said) => errors.push(said) },
    quotaBytes,
  );
  const audit = new AuditLog(machine.paths.audit, machine.masker);
  let count = 0;

  /** A chat in a new directory. Its calls are functions, which the real recorder and gate surround. */
  function newChat(files) {
    const [directory, session] = [scratch(files), `session-${++count}`];
    const at = (name) => join(directory, name);
    const context = { session, directory, mode: "edit", signal: new AbortController().signal, resolve: at };
    const place = { mode: "edit", directory, ownFiles: "/nowhere" };
    const gate = () => new PathGate(machine, audit, localPrincipal("me"), place, session);
    function turn(text) {
      const call = (effect, run) =>
        recorder.recording({ effects: () => [effect], run }, { id: text, text }).run({}, context);
      return {
        write: (path, content) =>
          call({ kind: "write", path }, () => writeFiles(directory, { [path]: content })),
        command: (run) => call({ kind: "command", command: "./script" }, run),
      };
    }
    return {
      directory,
      session,
      at,
      turn,
      reverse: (way) => reverse(way, recorder.journalOf(session), gate()),
    };
  }
  return { paths: machine.paths, errors, newChat };
}

function filesUnder(folder) {
  const names = fs.existsSync(folder) ? fs.readdirSync(folder, { recursive: true }) : [];
  return names.map((name) => join(folder, name)).filter((path) => fs.statSync(path).isFile());
}

/** Every piece of content is a mark such as <12>, which is written only once. */
function marksIn(...paths) {
  return paths.flatMap(
    (path) => (fs.existsSync(path) && fs.readFileSync(path, "utf8").match(/<\d+>/g)) || [],
  );
}

const name = fc.constantFrom("a", "b", "sub/c", "ignored.log");
const edit = fc.record({
  how: fc.constantFrom("write", "append", "remove", "move", "pack"),
  name,
  other: name,
});
const call = fc.oneof(
  fc.record({ tool: name, before: fc.option(edit, { freq: 2 }) }),
  fc.record({ command: edit, saved: fc.option(name, { freq: 2 }), before: fc.option(edit, { freq: 2 }) }),
);
const step = fc.oneof(
  { arbitrary: fc.record({ turn: fc.array(call, { minLength: 1, maxLength: 3 }) }), weight: 3 },
  { arbitrary: fc.record({ outside: edit }), weight: 1 },
  { arbitrary: fc.record({ way: fc.constantFrom("undo", "undo", "redo") }), weight: 3 },
);

test("no sequence of turns, outside edits, undos and redos loses content", async () => {
  const { paths, errors, newChat } = await newMachine();
  const sequences = fc.asyncProperty(fc.array(step, { minLength: 4, maxLength: 12 }), async (steps) => {
    fs.rmSync(paths.undone, { recursive: true, force: true });
    const chat = newChat({ ".gitignore": "*.log", a: "<1>", "sub/c": "<2>", "ignored.log": "<3>" });
    const { at, directory } = chat;
    const working = () => marksIn(...filesUnder(directory));
    const reachable = () => [...working(), ...marksIn(...filesUnder(paths.undone))];
    /** What must still be somewhere that a person can open, once every turn has been undone. */
    const owed = new Set(working());
    let marks = 3;
    const fresh = () => `<${++marks}>`;

    /** Gives what it destroyed. */
    function apply({ how, name, other }) {
      const before = working();
      fs.mkdirSync(at("sub"), { recursive: true });
      if (how === "write") fs.writeFileSync(at(name), fresh());
      else if (how === "append") fs.appendFileSync(at(name), fresh());
      else if (how === "remove") fs.rmSync(at(name), { force: true });
      else if (how === "move" && fs.existsSync(at(name))) fs.renameSync(at(name), at(other));
      else if (fs.existsSync(at(name))) {
        fs.writeFileSync(at(`${name}.gz`), `packed ${fs.readFileSync(at(name))}`);
        fs.rmSync(at(name));
      }
      const after = working();
      return before.filter((mark) => !after.includes(mark));
    }

    function byPerson(change) {
      const before = working();
      for (const mark of apply(change)) owed.delete(mark);
      for (const mark of working()) if (!before.includes(mark)) owed.add(mark);
    }

    async function takeTurn(calls, text) {
      const turn = chat.turn(text);
      for (const { tool, command, saved, before } of calls) {
        if (before) byPerson(before);
        if (tool) await turn.write(tool, fresh());
        else {
          await turn.command(() => {
            // No copy is promised of an ignored file that a command destroys.
            const uncopied = marksIn(at("ignored.log"));
            for (const mark of apply(command)) if (uncopied.includes(mark)) owed.delete(mark);
            if (saved) byPerson({ how: "write", name: saved });
          });
        }
      }
      for (const mark of working()) owed.add(mark);
    }

    async function reverseOnce(way) {
      const before = reachable();
      const { report } = await chat.reverse(way);
      expect(reachable(), report).toEqual(expect.arrayContaining(before));
      return report;
    }

    for (const [index, { turn, outside, way }] of steps.entries()) {
      if (turn) await takeTurn(turn, `turn ${index}`);
      else if (outside) byPerson(outside);
      else await reverseOnce(way);
    }
    while ((await reverseOnce("undo")) !== "There is nothing to undo.");
    expect(reachable()).toEqual(expect.arrayContaining([...owed]));
  });
  await fc.assert(sequences, { seed: 14, numRuns: 50 });
  expect(errors).toEqual([]);
});

test("snapshots and journals stay within their room, and the latest turn can still be undone", async () => {
  const room = 400_000;
  const { paths, newChat } = await newMachine(room);
  const used = () =>
    [paths.undo, paths.snapshots].flatMap(filesUnder).reduce((sum, path) => sum + fs.statSync(path).size, 0);
  const chats = Array.from({ length: 6 }, (_, n) => newChat({ data: `${n}`.repeat(100_000) }));
  // A snapshot stores only files that have been still for a tick of the coarsest file system's clock.
  const made = Date.now();
  await expect.poll(() => Date.now() - made).toBeGreaterThan(2_100);
  for (const chat of chats) {
    await chat.turn("change").command(() => fs.writeFileSync(chat.at("data"), "changed"));
    expect(used()).toBeLessThanOrEqual(room);
  }
  const last = chats.at(-1);
  for (const letter of "abcdef") await last.turn(letter).write("data", letter.repeat(100_000));
  expect(used()).toBeLessThanOrEqual(room);
  expect((await last.reverse("undo")).failure).toBeUndefined();
  expect(fs.readFileSync(last.at("data"), "utf8")).toBe("e".repeat(100_000));
});

/** Puts a file in a folder's place, so that nothing can be stored there. Gives the function that undoes it. */
function block(folder) {
  fs.mkdirSync(folder, { recursive: true });
  fs.renameSync(folder, `${folder}.away`);
  fs.writeFileSync(folder, "");
  return () => {
    fs.rmSync(folder);
    fs.renameSync(`${folder}.away`, folder);
  };
}

test("while the journal can't be written, no write is made in edit mode, and a command's turn stops /undo", async () => {
  const { paths, newChat } = await newMachine();
  const chat = newChat({ a: "old" });
  await chat.turn("earlier").write("b", "new");
  const unblock = block(paths.undo);
  const turn = chat.turn("unrecorded");
  await expect(turn.write("a", "new")).rejects.toThrow("Nothing was changed: no copy could be kept");
  await turn.command(() => fs.writeFileSync(chat.at("c"), "new"));
  unblock();
  expect((await chat.reverse("undo")).report).toMatch(/^Could not undo .*"unrecorded".*not recorded/s);
  expect(["a", "b"].map((name) => fs.readFileSync(chat.at(name), "utf8"))).toEqual(["old", "new"]);
});

test("an undo that can't keep what it would overwrite changes nothing, and can be tried again", async () => {
  const { paths, newChat } = await newMachine();
  const chat = newChat({ a: "old" });
  await chat.turn("change").write("a", "new");
  const unblock = block(paths.undone);
  expect([(await chat.reverse("undo")).failure?.kind, fs.readFileSync(chat.at("a"), "utf8")]).toEqual([
    "conflict",
    "new",
  ]);
  unblock();
  expect([(await chat.reverse("undo")).failure, fs.readFileSync(chat.at("a"), "utf8")]).toEqual([
    undefined,
    "old",
  ]);
});

test("the daemon's other work goes on between the files of an undo", async () => {
  const chat = (await newMachine()).newChat({});
  await chat.turn("unpack").command(() => writeFiles(chat.directory, { a: "1", b: "2", c: "3" }));
  const undone = chat.reverse("undo");
  const left = [];
  for (let count = 3; count > 0; await setImmediate()) {
    count = fs.readdirSync(chat.directory).length;
    left.push(count);
  }
  await undone;
  expect([...new Set(left)]).toEqual([3, 2, 1, 0]);
});
