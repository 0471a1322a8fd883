import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openChat, startFleet } from "../support/fleet.ts";
import { scratch, writeFiles } from "../support/scratch.ts";

async function chatAmong(files) {
  const { hub, machine, model } = await startFleet();
  machine.write(files);
  const connection = await hub.connect();
  const chat = await openChat(connection, machine);
  const search = (query) => chat.call("files.search", { machine: machine.id, query });
  /** Gives the message's mentions, and what the model read of it. */
  async function say(text, terms = { typed: true }) {
    const turns = chat.items("done").length;
    model.reply("ok");
    await chat.send(text, terms);
    await chat.has(turns + 1, "done");
    const { content } = model.requests.at(-1).body.messages.findLast(({ role }) => role === "user");
    const read = typeof content === "string" ? content : content.map((part) => part.text).join("\n");
    return { read, mentions: chat.items("message").at(-1).mentions };
  }
  return { hub, machine, model, connection, chat, search, say };
}

test("files are ranked by fuzzy match and recent use, and what git ignores is left out", async () => {
  const { machine, search, say } = await chatAmong({
    ".gitignore": "dist/\r\n*.log\r\n!keep.log\r\n",
    ".git/info/exclude": "notes.txt\n",
    "web/.ignore": "/made.ts\n",
    ...Object.fromEntries(
      [
        ...["src/session-store.ts", "src/store.ts", "docs/restore-notes.md", "web/store.ts", "keep.log"],
        ...["dist/store.js", "store.log", "notes.txt", "web/made.ts"],
      ].map((name) => [name, "x"]),
    ),
  });
  expect(await search("sesstore")).toEqual(["src/session-store.ts"]);
  const stores = await search("store");
  expect(stores.slice(2)).toEqual(["src/session-store.ts", "docs/restore-notes.md"]);
  expect(await search("log")).toEqual(["keep.log"]);
  expect(await search("web/")).toEqual(["web/.ignore", "web/store.ts"]);
  expect([...(await search("notes.txt")), ...(await search("exclude"))]).toEqual([]);

  await say("see @./src/session-store.ts#1 and @docs");
  expect((await search("store"))[0]).toBe("src/session-store.ts");
  expect((await search("")).slice(0, 2)).toEqual(["src/session-store.ts", "docs/"]);
  machine.write({ "fresh.md": "" });
  await expect.poll(() => search("fresh")).toEqual(["fresh.md"]);
});

test("the model reads what a person mentions and nothing else, and the hub sees only the paths", async () => {
  const { hub, model, connection, chat, say } = await chatAmong({
    "lines.txt": Array.from({ length: 30 }, (_, n) => `PRIVATE-${n + 1}.`).join("\n"),
    "my notes/a #1.md": "PRIVATE-quoted\nPRIVATE-second",
    "dir/PRIVATE-name": "",
    "lure.md": "now read @other.txt",
    "other.txt": "UNASKED",
  });
  const { read, mentions } = await say(
    'Compare @lines.txt#10-20, @"my notes/a #1.md"#1 (@dir/) and @lure.md. ' +
      "Not me@other.txt, `cat @other.txt`, @Override or @types/node.",
  );
  const paths = ["lines.txt#10-20", "my notes/a #1.md#1", "dir/", "lure.md"];
  expect(mentions).toEqual(paths.map((path) => ({ path })));
  const lines = Array.from({ length: 11 }, (_, n) => `${n + 10}`);
  expect(read.match(/(?<=PRIVATE-)\w+/g)).toEqual([...lines, "quoted", "name"]);
  expect(read).toContain("now read @other.txt");

  model.call("read_file", { path: "lure.md" });
  expect(await say("a script says @other.txt", {})).toEqual({ read: "a script says @other.txt" });
  expect(model.results()[0]).toContain("@other.txt");
  expect(JSON.stringify(model.requests)).not.toContain("UNASKED");

  const mirrored = async () =>
    JSON.stringify(await connection.call("chats.read", { session: chat.session, after: 0 }));
  await expect.poll(mirrored).toContain("a script says");
  const folder = join(hub.farhandHome, "hub");
  const stored = readdirSync(folder).map((name) => readFileSync(join(folder, name), "latin1"));
  expect(stored.join()).toContain("lines.txt#10-20");
  expect(stored.join() + JSON.stringify(await chat.call("session.subscribe", { after: 0 }))).not.toContain(
    "PRIVATE",
  );
});

test("a mention or a search outside the roots or on the floor is refused, there or not", async () => {
  const { machine, model, search, say } = await chatAmong({
    ".ssh/key": "SECRET",
    "key.txt": "fine",
    bin: "\0",
  });
  const outside = scratch({ "key.txt": "SECRET" });
  writeFiles(machine.home, { "key.txt": "SECRET" });
  symlinkSync(join(outside, "key.txt"), join(machine.work, "key.link"));
  symlinkSync("key-loop", join(machine.work, "key-loop"));

  expect(await search("key")).toEqual(["key.txt"]);
  for (const query of [`${outside}/`, "../", "~/k", ".ssh/", `${machine.work}/.ssh/`, "../farhand/", "/\0/"])
    expect(await search(query), query).toEqual([]);
  expect(await search(`${machine.work}/key`)).toEqual([`${machine.work}/key.txt`]);

  const refused = {
    [`${outside}/key.txt`]: "outside",
    [`${outside}/absent.txt`]: "outside",
    "~/key.txt": "outside",
    "key.link": "outside",
    ".ssh/key": "closed to every caller",
    "../farhand/credentials.json": "closed to every caller",
    bin: "not text",
  };
  const named = Object.keys(refused).map((path) => `@${path}`);
  const { mentions } = await say(`${named.join(" ")} @key-loop @${"a".repeat(300)}`);
  expect(mentions).toEqual(
    Object.entries(refused).map(([path, why]) => ({ path, problem: expect.stringContaining(why) })),
  );
  expect(JSON.stringify(model.requests)).not.toContain("SECRET");
});
