import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { expect, onTestFinished, test } from "vitest";
import { openChat, startFleet, UNRESTRICTED } from "../support/fleet.ts";
import { jsonLines } from "../support/host.ts";
import { useProcesses } from "../support/in-process.ts";
import { notesServer } from "../support/mcp-server.js";
import { isRunning } from "../support/scratch.ts";

const PROGRAM = join(import.meta.dirname, "../support/mcp-server.js");

/** A machine with the server `notes`, whose tools a rule allows. */
async function withNotes(config = {}, server = {}) {
  const fleet = await startFleet({ env: { NOTES_TOKEN: "granted", OTHER_SECRET: "withheld" } });
  const { hub, machine, model } = fleet;
  const file = join(machine.home, "notes");
  const notes = { command: process.execPath, args: [PROGRAM, "~/notes"], ...server };
  machine.configure({ mcp: { notes }, ...config });
  machine.setRules({ allow: ["mcp(notes:*)"] });
  const chat = await openChat(await hub.connect(), machine);
  return {
    ...fleet,
    chat,
    file,
    notes: () => (existsSync(file) ? readFileSync(file, "utf8") : ""),
    offered: () =>
      model.requests
        .at(-1)
        .body.tools.map((tool) => tool.function)
        .filter(({ name }) => name.startsWith("mcp__")),
    /** Takes a turn with one call, and gives its result. */
    async use(tool, input = {}, window = chat) {
      const turns = window.items("done").length;
      model.call(tool, input);
      model.reply("Done.");
      await window.send("Go");
      await window.has(turns + 1, "done");
      return window.items("tool").at(-1);
    },
  };
}

test("a server's tool passes the mode, a card and the rules, and is in the audit log", async () => {
  const { hub, machine, chat, notes, offered, use } = await withNotes();
  machine.setRules({});
  const adding = use("mcp__notes__add", { note: "first" });
  const [card] = await chat.has(1, "card");
  expect(card).toMatchObject({ target: "notes:add", input: { note: "first" } });
  expect(notes()).toBe("");
  await chat.answer(card, "allow");
  expect(await adding).toMatchObject({ status: "ok", output: "Added first." });
  expect(offered()[0]).toMatchObject({ description: "Adds a note.", parameters: { required: ["note"] } });

  await chat.call("session.configure", { id: "plan", mode: "plan" });
  expect(await use("mcp__notes__add", { note: "planned" })).toMatchObject({ status: "denied" });

  const devs = await openChat(await hub.connect(await hub.addUser("dev", "--allow", "run")), machine);
  machine.setRules({ mode: "strict", allow: ["mcp(notes:*)"], deny: ["mcp(*:show.env)"] });
  expect(await use("mcp__notes__add", { note: "by rule" }, devs)).toMatchObject({ status: "ok" });
  expect(await use("mcp__notes__add", { note: 7 }, devs)).toMatchObject({ status: "error" });
  expect((await use(offered()[1].name, {}, devs)).output).toContain("mcp(*:show.env)");
  expect(notes()).toBe("first\nby rule\n");
  const audit = jsonLines(`${await machine.succeed("permissions", "audit", "--json")}\n`);
  expect(audit.filter(({ target }) => target).map(({ target, decision }) => `${decision} ${target}`)).toEqual(
    [
      ...["ask", "allow", "deny", "allow", "allow"].map((decision) => `${decision} notes:add`),
      "deny notes:show.env",
    ],
  );
  expect((await machine.run("permissions", "deny", "mcp(notes)")).stderr).toContain("mcp(notes:*)");
});

test("a server gets only the variables that are meant for it, and ends with the daemon", async () => {
  const { machine, offered, use } = await withNotes(UNRESTRICTED, {
    env: { LEVEL: 3 },
    pass_env: "NOTES_TOKEN",
  });
  expect((await use("execute_command", { command: "echo token=$NOTES_TOKEN" })).output).toBe("token=\n");
  const seen = JSON.parse((await use(offered()[1].name)).output);
  expect(seen).toMatchObject({ LEVEL: "3", NOTES_TOKEN: "granted" });
  expect(seen).not.toHaveProperty("OTHER_SECRET");
  await machine.daemon.kill("SIGTERM");
  expect(() => process.kill(seen.pid, 0)).toThrow("ESRCH");
});

test("a server that ignores its input's end still ends with a daemon that is killed", async () => {
  useProcesses("daemon");
  const lingering = {
    command: "sh",
    args: ["-c", '"$@"; exec sleep 600', "sh", process.execPath, PROGRAM, "~/notes"],
  };
  const { machine, offered, use } = await withNotes({}, lingering);
  await use("time");
  const { parent } = JSON.parse((await use(offered()[1].name)).output);
  expect(isRunning(parent)).toBe(true);
  await machine.crash();
  await expect.poll(() => isRunning(parent)).toBe(false);
});

test("a server is not handed the descriptor of a terminal that is open", async () => {
  const { hub, machine, offered, use } = await withNotes({ remote: { terminal: true } });
  await hub.succeed("hub", "user", "add", "ops", "--allow", "terminal");
  const owner = await hub.connect();
  await owner.call("terminal.open", { machine: machine.id, id: "open", size: { cols: 80, rows: 24 } });
  await use("time");
  expect(JSON.parse((await use(offered()[1].name)).output).terminals).toEqual([]);
});

test("a server of the older protocol that exits at an unknown first request is started again", async () => {
  const picky =
    'read -r first; case $first in *\\"initialize\\"*) { printf "%s\\n" "$first"; cat; } | "$@";; esac';
  const { offered, use } = await withNotes(
    {},
    { command: "sh", args: ["-c", picky, "sh", process.execPath, PROGRAM, "~/notes"] },
  );
  await use("time");
  expect(offered()).toHaveLength(2);
});

test("a server that dies or hangs in a call is not called again, and is there for the next turn", async () => {
  const { notes, use } = await withNotes({}, { timeout: 3 });
  for (const note of ["crash", "hang"])
    expect(await use("mcp__notes__add", { note })).toMatchObject({
      status: "error",
      output: expect.stringContaining("may have taken effect"),
    });
  expect(await use("mcp__notes__add", { note: "back" })).toMatchObject({ status: "ok" });
  expect(notes()).toBe("crash\nhang\nback\n");
});

test("servers that are missing, broken or silent are named once, and the chat goes on", async () => {
  const { machine, chat, use } = await withNotes();
  machine.configure({
    mcp: {
      missing: { command: "no-such-program" },
      broken: { command: "sh", args: ["-c", "echo bad licence >&2; exit 1"] },
      silent: { command: "sh", args: ["-c", "exec cat >/dev/null"] },
      keyless: { url: "http://127.0.0.1:1/mcp", api_key_env: "UNSET_KEY" },
      notes: { command: process.execPath, args: [PROGRAM, "~/notes"] },
    },
  });
  for (const note of ["one", "two"])
    expect(await use("mcp__notes__add", { note })).toMatchObject({ status: "ok" });
  expect(
    chat
      .items("report")
      .map(({ text }) => text)
      .sort(),
  ).toEqual(
    [
      /broken .*bad licence/,
      /keyless .*UNSET_KEY is not set/,
      /missing .*ENOENT/,
      /silent .*not answered/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
});

test("a warning about a server stays out of a piped reply", async () => {
  const { machine, model } = await startFleet({
    config: { mcp: { missing: { command: "no-such-program" } } },
  });
  model.reply("Yes.");
  const { stdout, stderr } = await machine.run("ask", "alpha", "All well?");
  expect([stdout, stderr]).toEqual(["Yes.", expect.stringMatching(/missing .*ENOENT/)]);
});

test("a server over streamable HTTP gets its key, and is used again after an outage", async () => {
  const { machine, chat, file, notes, use } = await withNotes();
  const handler = createMcpHandler(() => notesServer(file));
  const keys = new Set();
  let down = false;
  const server = createServer(async (request, response) => {
    if (down) return response.destroy();
    const { method, headers } = request;
    keys.add(headers.authorization);
    const body = method === "POST" ? await buffer(request) : undefined;
    const answer = await handler.fetch(new Request(url, { method, headers, body }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    for await (const bytes of answer.body ?? []) response.write(bytes);
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}/mcp`;
  machine.configure({ mcp: { notes: { url, api_key_env: "NOTES_TOKEN" } } });

  expect(await use("mcp__notes__add", { note: "over HTTP" })).toMatchObject({ status: "ok" });
  down = true;
  expect(await use("time")).toMatchObject({ status: "ok" });
  expect(chat.items("report")).toMatchObject([{ text: expect.stringContaining("notes is not available") }]);
  down = false;
  await use("mcp__notes__add", { note: "again" });
  expect(notes()).toBe("over HTTP\nagain\n");
  expect([...keys]).toEqual(["Bearer granted"]);
});
