import { execFileSync } from "node:child_process";
import { readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openChat, startFleet } from "../support/fleet.ts";
import { scratch, writeFiles } from "../support/scratch.ts";

/** A machine that takes work in a project that it does not trust. */
const UNTRUSTED = { trusted: false, config: { remote: { require_trust: false } } };

async function startChat(options = {}) {
  const { hub, machine, model } = await startFleet(options);
  const chat = await openChat(await hub.connect(), machine);
  const custom = async () => (await chat.call("commands.list", { machine: machine.id })).slice(5);
  /** Gives what the model read of the message. */
  async function say(text, typed = true) {
    const turns = chat.items("done").length;
    model.reply("ok");
    await chat.send(text, { typed });
    await chat.has(turns + 1, "done");
    return model.requests.at(-1).body.messages.findLast(({ role }) => role === "user").content;
  }
  return { machine, model, chat, custom, say };
}

test("commands come from the config folder and a trusted project, and an argument is only text", async () => {
  const { machine, chat, custom, say } = await startChat(UNTRUSTED);
  writeFiles(machine.farhandHome, {
    "commands/deploy.md":
      "\uFEFF---\r\ndescription: Deploy: the app\r\nargument-hint: [env] [tag]\r\nmodel: other\r\n---\r\nShip $2 to $1 for $100. All: $ARGUMENTS\r\n",
    "commands/tidy.md": "# Tidy up\nRead @secret.txt.",
    "commands/void.md": "",
    "commands/undo.md": "Not the built-in.",
    "commands/wrong.md": "---\ndescription: fine\ntools: [a\n---\nBody",
  });
  machine.write({ "secret.txt": "UNASKED", ".farhand/commands/tidy.md": "The project's way." });
  symlinkSync(join(scratch({ a: "OUTSIDE" }), "a"), join(machine.work, ".farhand/commands/link.md"));
  expect(await custom()).toEqual([
    { name: "deploy", description: "Deploy: the app", hint: "[env] [tag]" },
    { name: "tidy", description: "Tidy up" },
    { name: "void", description: expect.stringContaining("has no instructions") },
    { name: "wrong", description: expect.stringMatching(/wrong\.md:\d: /) },
  ]);

  const argument = '--force "$(touch made) $1 $&"';
  expect(await say(`/deploy ${argument}`)).toBe(
    `Ship $(touch made) $1 $& to --force for $100. All: ${argument}`,
  );
  expect(readdirSync(machine.work)).not.toContain("made");
  expect(await say("/tidy the docs")).toBe("# Tidy up\nRead @secret.txt.\n\nthe docs");
  expect(await say("/init in French")).toMatch(/^Write AGENTS\.md.*in French$/s);
  expect(await say("/tidy", false)).toBe("/tidy");
  expect(await say("/tmp is full")).toBe("/tmp is full");
  await expect(chat.send("/depoly now", { typed: true })).rejects.toThrow("Did you mean /deploy?");
  await expect(chat.send("/wrong", { typed: true })).rejects.toThrow("wrong.md:");

  await machine.succeed("trust");
  expect(await say("/tidy")).toBe("The project's way.");
  expect((await custom()).map(({ name }) => name)).toEqual(["tidy", "deploy", "void", "wrong"]);
});

test("a command in a folder is named after it, and a file's encoding is read or named", async () => {
  const { machine, custom, say } = await startChat();
  writeFiles(machine.farhandHome, {
    "commands/db/backup.md": Buffer.from("\uFEFFBack up $1 für mich.\r\n", "utf16le"),
    "commands/legacy.md": Buffer.from("Grüße", "latin1"),
  });
  symlinkSync(".", join(machine.farhandHome, "commands/loop"));
  expect(await say("/db:backup shop")).toBe("Back up shop für mich.");
  expect(await custom()).toContainEqual({
    name: "legacy",
    description: expect.stringContaining("not UTF-8"),
  });
});

test("a skill that disables model invocation is for people only", async () => {
  const { machine, model, say } = await startChat();
  writeFiles(machine.farhandHome, {
    "skills/other/SKILL.md": "Anything.",
    "skills/wipe/SKILL.md":
      "---\ndescription: Erase it all\ndisable-model-invocation: true\n---\nDrop the tables.",
    "skills/wipe/order.md": "Orders first.",
  });
  model.step({
    calls: [undefined, "./SKILL.md", "order.md"].map((file) => ["skill", { name: "wipe", file }]),
  });
  await say("go");
  expect(JSON.stringify(model.requests)).not.toMatch(/Erase it all|Drop the tables/);
  const refusal = expect.stringContaining("for people only");
  expect(model.results()).toEqual([refusal, refusal, "Orders first."]);
  expect(await say("/wipe")).toContain("Drop the tables.");
});

test("a skill is offered by its description, and loaded only on demand", async () => {
  const { machine, model, custom, say } = await startChat(UNTRUSTED);
  writeFiles(machine.farhandHome, {
    "skills/README.md": "No skill.",
    "skills/backup/SKILL.md":
      "---\nname: backup\ndescription: >\n  Back up\n  a database\n---\nFollow steps.md.",
    "skills/backup/steps.md": "Dump it first.",
  });
  machine.write({ ".farhand/skills/release/SKILL.md": "---\ndescription: Cut a release\n---\nTag it." });
  const load = (name, file = undefined) => ["skill", { name, file }];
  model.step({
    calls: [
      load("backup"),
      load("backup", "steps.md"),
      load("backup", "../../credentials.json"),
      load("release"),
    ],
  });
  await say("go");
  const first = JSON.stringify(model.requests[0].body);
  expect(first).toContain("- backup: Back up a database");
  expect(first).not.toMatch(/Follow steps|Cut a release/);
  expect(model.results()).toEqual(
    ["Follow steps.md.", "Dump it first.", "has no file", 'no skill "release"'].map((text) =>
      expect.stringContaining(text),
    ),
  );

  await machine.succeed("trust");
  expect((await custom()).map(({ name }) => name)).toEqual(["release", "backup"]);
  expect(await say("/release 2.0")).toMatch(/Tag it\.\n\n2\.0$/);
});

test("/review changes nothing, takes its argument for a name, and gives the mode back", async () => {
  const { machine, model, chat, say } = await startChat();
  const shell = (line) =>
    execFileSync("sh", ["-c", line], {
      cwd: machine.work,
      env: { PATH: process.env.PATH, HOME: machine.home },
    });
  shell(`git init -qb main; git config user.name a; git config user.email a@b
    echo one > a; git add a; git commit -qm one; git checkout -qb topic; echo two > a; git commit -qam two
    git update-ref refs/heads/--output=made topic; git checkout -q main; echo draft > a`);
  const run = (command) => ["execute_command", { command }];
  const write = ["file_write", { path: "made", content: "x" }];

  model.step({ calls: [run("git diff HEAD"), write, run("touch made")] });
  expect(await say("/review")).toContain("uncommitted changes");
  expect(chat.items("tool").map(({ status }) => status)).toEqual(["ok", "denied", "denied"]);
  expect(model.results()[0]).toContain("+draft");

  const diffFor = async (branch) => {
    const [command] = (await say(`/review ${branch}`)).match(/git diff '.*/);
    return shell(`${command} 2>&1 || true`).toString();
  };
  expect(await diffFor("--output=made")).toContain("+two");
  expect(await diffFor("x' $(touch made) '")).toContain("unknown revision");
  expect(readdirSync(machine.work)).toEqual([".git", "a"]);

  model.step({ calls: [write] });
  await say("now fix it");
  expect(readdirSync(machine.work)).toContain("made");
  expect(chat.transcript().mode).toBe("edit");
  expect(JSON.stringify(model.requests.at(-1).body.messages.slice(1))).not.toContain("is in plan mode");
});
