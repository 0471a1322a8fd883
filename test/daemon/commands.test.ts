import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { becomes, startAsk, startFleet, startHub } from "../support/fleet.ts";
import { jsonLines, newHost } from "../support/host.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

test("signing in again keeps the machine's id, and a running daemon follows login and logout", async () => {
  const { hub, machine } = await startFleet();
  const connection = await hub.connect();
  await machine.succeed("logout");
  await becomes(connection, machine, false);
  await machine.succeed("login", hub.url.slice(0, -1), "--key", ` ${hub.key}\r\n`, "--name", "renamed");
  await becomes(connection, machine, true);

  expect(JSON.parse(await machine.succeed("connect", "list", "--online", "--json"))).toMatchObject([
    { id: machine.id, hostname: "renamed", name: null, online: true, labels: {} },
  ]);
  expect(await machine.succeed("connect", "list")).toMatch(/^renamed\tonline\t/);
  for (const secret of ["credentials.json", "state/machine.json", "state/sessions.db", "state/daemon.sock"]) {
    expect(statSync(join(machine.farhandHome, secret)).mode & 0o777, secret).toBe(0o600);
  }
});

test("sessions are listed, shown and deleted from another computer and on the machine", async () => {
  const { hub, machine, model } = await startFleet();
  const laptop = newHost();
  await laptop.succeed("login", hub.url, "--key", hub.key, "--no-enrol");
  const sessions = [];
  for (const word of ["one", "two", "three"]) {
    model.reply(`reply ${word}`);
    sessions.push((await startAsk(laptop, "alpha", word).done()).session);
  }
  const titles = async (host) =>
    JSON.parse(await host.succeed("sessions", "list", "--json")).map(({ title }) => title);
  expect(await titles(laptop)).toEqual(["three", "two", "one"]);
  const shown = (await laptop.run("sessions", "show", sessions[2], "--json")).stdout;
  expect(jsonLines(shown).map(({ type }) => type)).toEqual([
    "session",
    "message",
    "turn",
    "text",
    "step",
    "done",
  ]);
  expect(jsonLines((await machine.run("sessions", "show", sessions[2], "--json")).stdout)).toEqual(
    jsonLines(shown),
  );

  await laptop.succeed("sessions", "delete", sessions[0]);
  await machine.succeed("sessions", "delete", sessions[1].split("_").at(-1));
  expect(await titles(machine)).toEqual(["three"]);

  await machine.daemon.kill("SIGTERM");
  expect(await laptop.succeed("sessions", "show", sessions[2])).toBe("ops: three\n\nreply three");
  await machine.succeed("sessions", "delete", sessions[2]);
  await machine.restart();
  await expect.poll(() => titles(laptop)).toEqual([]);
});

test("remote enable sets and trusts the roots, and a missing one changes nothing", async () => {
  const host = newHost();
  const status = async () => JSON.parse(await host.succeed("remote", "status", "--json"));
  expect((await host.run("remote", "enable", "--root", "absent")).stderr).toContain("There is no directory");
  expect(await status()).toMatchObject({ enabled: false, trusted: [] });
  await host.succeed("remote", "enable", "--root", ".", "--root", "~", "--read", "/var/log");
  const roots = [host.work, host.home];
  expect(await status()).toMatchObject({ enabled: true, roots, read_roots: ["/var/log"], trusted: roots });
  await host.succeed("remote", "disable");
  expect(await status()).toMatchObject({ enabled: false, roots });
});

test("a daemon does not start on a bad config, and says where the mistake is", async () => {
  const host = newHost();
  host.configure({ mode: "edit", modle: "a/b" });
  expect(await host.run("daemon")).toMatchObject({
    code: 1,
    stderr: `error (config): ${host.farhandHome}/config.yaml:2: modle: unknown key. Did you mean "model"?\n`,
  });
});

test("wrong usage exits with 2, and help with 0", async () => {
  const host = newHost();
  const wrong = [
    "",
    "nonsense",
    "ask alpha",
    "ask a b --mode yolo",
    "hub --port 70000",
    "hub usr",
    "login hub --key k",
  ];
  for (const line of wrong) expect((await host.run(...line.split(" ").filter(Boolean))).code, line).toBe(2);
  expect(await host.succeed("ask", "--help")).toContain("Examples:");
});

test("up uses a provider key from the environment, and a later run leaves switched-off things off", async () => {
  const model = await startScriptedModel();
  const host = newHost({ ANTHROPIC_API_KEY: "key-in-the-environment", ANTHROPIC_BASE_URL: model.url });
  const up = async () => {
    const running = host.start(["up", "--port", "0"]);
    await running.prints("#sign-in=");
    return running;
  };
  const first = await up();
  expect(first.seen.stdout).toContain(`works in ${host.work}`);
  const [{ id }] = JSON.parse(await host.succeed("connect", "list", "--json"));
  model.reply("hello");
  expect(await host.succeed("ask", id, "hi")).toBe("hello");
  expect(model.requests[0].headers["x-api-key"]).toBe("key-in-the-environment");
  expect(await host.succeed("ask", id, "!env")).not.toContain("key-in-the-environment");
  expect(await first.kill("SIGINT")).toMatchObject({
    code: 0,
    stderr: expect.not.stringContaining(" error "),
  });

  await host.succeed("remote", "disable");
  expect((await up()).seen.stdout).toContain("takes no remote work");
  expect(JSON.parse(await host.succeed("connect", "list", "--json"))).toMatchObject([{ id, online: true }]);
});

test("up does not take a machine away from another hub", async () => {
  const hub = await startHub();
  const host = newHost();
  await host.succeed("login", hub.url, "--key", hub.key);
  expect(await host.run("up", "--port", "0")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("another hub"),
  });
  expect(await host.succeed("remote", "status")).toContain("disabled");
});
