import { chownSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { newHost } from "../support/host.ts";
import { needProgram } from "../support/programs.ts";
import { scratch } from "../support/scratch.ts";

const ADD = ["hub", "user", "add", "ops", "--admin"];

test("only a command that sets a hub up makes its database, and says so; a link leads to the running hub", async () => {
  const host = newHost();
  const database = join(host.farhandHome, "hub/hub.db");
  const refused = await Promise.all([
    host.run("hub", "user", "invite", "ops"),
    host.run("hub", "model", "list"),
  ]);
  for (const { code, stderr } of refused)
    expect([code, stderr]).toEqual([1, expect.stringContaining(`There is no hub at ${database}`)]);
  expect(existsSync(join(host.farhandHome, "hub"))).toBe(false);

  expect((await host.run(...ADD)).stderr).toContain(
    `no hub at ${database}, so this makes a new, empty database`,
  );
  expect(await host.run("hub", "user", "invite", "ops")).toMatchObject({
    stdout: expect.stringMatching(/^http:\/\/127.0.0.1:7433\//),
    stderr: expect.stringContaining("the usual address"),
  });

  const [, url] = await host.start(["hub", "--port", "0"]).prints(/Listening on (\S+)/);
  const [invite, link, given] = await Promise.all([
    host.run("hub", "user", "invite", "ops"),
    host.run("hub", "user", "link", "ops"),
    host.run("hub", "user", "link", "ops", "--public-url", "https://ops.example.com"),
  ]);
  for (const printed of [invite, link])
    expect(printed).toMatchObject({ stdout: expect.stringMatching(`^${url}`), stderr: "" });
  expect(given.stdout).toMatch(/^https:\/\/ops.example.com\//);
});

test("an admin under the wrong account is sent to the hub that is there, and makes no second one", async (context) => {
  const host = newHost({ FARHAND_HOME: "" });
  const bwrap = [needProgram(context, "bwrap"), "--dev-bind", "/", "/"];
  const unit =
    '[Service]\nUser=hubs\nExecStart="/usr/bin/node" "/opt/farhand.js" "hub"\nEnvironment="FARHAND_HOME=/srv/hub"\n';
  const otherHome = scratch({ ".local/share/farhand/hub.db": "" });
  const passwd = `${readFileSync("/etc/passwd", "utf8")}hubs:x:4321:4321::${otherHome}:/bin/sh\n`;
  const withEtc = (files) => ({ under: [...bwrap, "--bind", scratch(files), "/etc"] });

  const [service, byHand] = await Promise.all([
    host.start(ADD, withEtc({ "systemd/system/farhand-hub.service": unit })).exited,
    host.start(ADD, withEtc({ passwd })).exited,
  ]);
  expect(service.stderr).toContain('run "sudo -H -u hubs env FARHAND_HOME=/srv/hub farhand hub …"');
  expect(byHand.stderr).toContain(`This machine has a hub: see ${otherHome}/.local/share/farhand/hub.db`);
  expect([service.code, byHand.code]).toEqual([1, 1]);
  expect(existsSync(join(host.home, ".local/share"))).toBe(false);
});

test.runIf(process.getuid() === 0)("root makes no database in another account's folder", async () => {
  const host = newHost();
  chownSync(host.farhandHome, 65_534, 65_534);
  expect((await host.run(...ADD)).stderr).toContain(`sudo -H -u nobody env FARHAND_HOME=${host.farhandHome}`);
  expect(readdirSync(host.farhandHome)).toEqual(["state"]);
});

test("a restore keeps closed what was closed since the backup, also when no chat was deleted", async () => {
  const host = newHost();
  const backup = join(host.work, "backup");
  await host.succeed("hub", "user", "add", "sam");
  await host.succeed("hub", "backup", backup);
  await host.succeed("hub", "user", "disable", "sam");
  await host.succeed("hub", "restore", backup);
  expect(await host.run("hub", "user", "list")).toMatchObject({
    stdout: expect.stringContaining("disabled"),
    stderr: "",
  });
});
