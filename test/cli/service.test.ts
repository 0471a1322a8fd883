import { spawn, spawnSync } from "node:child_process";
import {
  chmodSync,
  chownSync,
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readFileSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findAccount, servicePaths } from "../../src/cli/service/definition.ts";
import { saveProxies } from "../../src/cli/service/environment-file.ts";
import { placesInPlist, plist } from "../../src/cli/service/launchd.ts";
import { placesInUnit, unitFile } from "../../src/cli/service/systemd.ts";
import { startFleet, UNRESTRICTED } from "../support/fleet.ts";
import { newHost } from "../support/host.ts";
import { useProcesses } from "../support/in-process.ts";
import { needProgram } from "../support/programs.ts";
import { isRunning, scratch, writeFiles } from "../support/scratch.ts";

const ODD = `a b%h$HOME"'\\n<&amp;>`;
const RUNNING = "printf 'MainPID=42\\nActiveState=active\\nSubState=running\\n'";

/** A PATH with only these scripts on it, so that no test can reach the real service manager. */
function standIns(scripts, env = {}) {
  const folder = scratch({ calls: "" });
  for (const [name, body] of Object.entries(scripts)) {
    writeFiles(folder, { [name]: `#!/bin/sh\necho "${name} $*" >> ${folder}/calls\n${body}\n` });
    chmodSync(join(folder, name), 0o755);
  }
  return {
    calls: () => readFileSync(join(folder, "calls"), "utf8").split("\n"),
    service: (host, ...args) => host.start(["service", ...args], { env: { PATH: folder, ...env } }).exited,
  };
}

test("systemd accepts both units, and reads odd paths as they were written", async (context) => {
  const analyze = needProgram(context, "systemd-analyze");
  const top = scratch({ [`${ODD}/.keep`]: "" });
  const odd = join(top, ODD);
  const host = newHost({ FARHAND_HOME: odd, XDG_DATA_HOME: "/data", PROVIDER_KEY: "secret" });
  function verify(text, scope) {
    writeFiles(top, { "farhand.service": text });
    const env = { HOME: host.home, XDG_RUNTIME_DIR: top };
    const args = ["verify", scope, "--man=no", join(top, "farhand.service")];
    const { status, stderr } = spawnSync(analyze, args, { env, encoding: "utf8" });
    expect([status, stderr.split("\n").filter((line) => line.includes("farhand"))], stderr).toEqual([0, []]);
    return spawnSync(analyze, args, { env: { ...env, SYSTEMD_LOG_LEVEL: "debug" }, encoding: "utf8" }).stdout;
  }

  const user = await host.succeed("service", "install", "--print");
  const system = await host.succeed("service", "install", "--print", "--system", "--account", "daemon");
  expect(verify(user, "--user")).toContain(`Environment: FARHAND_HOME=${odd}\n`);
  expect(verify(system, "--system")).toContain("User: daemon\n");
  expect(placesInUnit(user).environment).toEqual({
    PATH: expect.stringContaining("/usr/bin"),
    FARHAND_HOME: odd,
    XDG_DATA_HOME: "/data",
  });
  expect(user + system).not.toMatch(/secret|NoNewPrivileges|Restrict|Protect|Private/);
  expect(system).not.toContain("XDG_DATA_HOME");
  expect(existsSync(join(host.home, ".config"))).toBe(false);

  for (const name of ["node %h", `node ${ODD}`]) {
    symlinkSync(process.execPath, join(top, name));
    const command = [join(top, name), "$HOME %h", "daemon"];
    expect(verify(unitFile({ command, environment: {} }), "--user")).toContain('"\\$\\$HOME %h" daemon\n');
  }

  for (const [args, why] of [
    [["--system"], "needs an account"],
    [["--account", "no-such-account"], 'no account "no-such-account"'],
    [["--account", "x\nUser=root"], "not the name of an account"],
  ]) {
    const refusal = { code: 1, stdout: "", stderr: expect.stringContaining(why) };
    expect(await host.run("service", "install", "--print", ...args)).toMatchObject(refusal);
  }
});

test("a launchd agent keeps odd paths as text", () => {
  const environment = { FARHAND_HOME: `/${ODD}` };
  const text = plist({ command: [ODD, "daemon"], environment, paths: servicePaths({ environment }) });
  const escaped = `a b%h$HOME"'\\n&lt;&amp;amp;&gt;`;
  expect(text).toContain(`<string>${escaped}</string>`);
  expect(text).toContain(`<key>StandardErrorPath</key><string>/${escaped}/state/service.log</string>`);
  expect(placesInPlist(text)).toEqual({ environment });
});

test.runIf(process.platform === "linux")(
  "with no systemd or no user bus, install says so and writes nothing",
  async () => {
    const host = newHost();
    for (const [scripts, why] of [
      [{}, /does not run systemd.*farhand daemon/],
      [
        { systemctl: "echo 'Failed to connect to bus: No medium found' >&2; exit 1" },
        /No medium found.*--system/s,
      ],
    ]) {
      const refusal = { code: 1, stderr: expect.stringMatching(why) };
      expect(await standIns(scripts).service(host, "install")).toMatchObject(refusal);
    }
    expect(existsSync(join(host.home, ".config"))).toBe(false);
    expect(await standIns({}).service(host, "status")).toMatchObject({
      code: 1,
      stdout: "Service  not installed\nLink     No daemon is running.\n",
    });
  },
);

test.runIf(process.platform === "linux")(
  "the service gets the shell's proxy and authorities, and a proxy's password stays out of its unit",
  async () => {
    const host = newHost();
    const [unit, keys] = [
      join(host.home, ".config/systemd/user/farhand.service"),
      join(host.farhandHome, "service.env"),
    ];
    writeFiles(host.farhandHome, { "service.env": "# keys\r\nhttps_proxy=http://old:1\r\nSPARE=kept" });
    const open = { http_proxy: "http://proxy:3128", NO_PROXY: ".internal,10.0.0.0/8", SSL_CERT_DIR: "/a:/b" };
    const env = { ...open, NODE_EXTRA_CA_CERTS: "ca.pem", HTTPS_PROXY: "http://me:p%23ss@proxy:3128" };
    const { service } = standIns({ systemctl: RUNNING, loginctl: "echo Linger=yes" }, env);
    expect(await service(host, "install")).toMatchObject({ code: 0 });

    const text = readFileSync(unit, "utf8");
    expect(placesInUnit(text).environment).toMatchObject({
      ...open,
      NODE_EXTRA_CA_CERTS: join(host.work, "ca.pem"),
    });
    expect(text).not.toContain("me:p");
    expect(readFileSync(keys, "utf8")).toBe(`HTTPS_PROXY='${env.HTTPS_PROXY}'\n# keys\r\nSPARE=kept`);
    expect(statSync(keys).mode & 0o777).toBe(0o600);
  },
);

test.runIf(process.platform === "linux" && process.getuid() === 0)(
  "root saves another account's proxy as that account",
  () => {
    const [home, { uid, gid }] = [scratch(), findAccount("nobody")];
    chownSync(home, uid, gid);
    const paths = servicePaths({ environment: { FARHAND_HOME: home } });
    saveProxies({ environment: {}, secretProxies: { HTTPS_PROXY: "me:pw@proxy" }, paths, account: "nobody" });
    expect([statSync(paths.serviceEnvironment).uid, process.geteuid()]).toEqual([uid, 0]);
  },
);

test.runIf(process.platform === "linux")(
  "a service's life: install, keys, status, logs, revocation, uninstall",
  async () => {
    useProcesses("daemon");
    const { hub, model, machine } = await startFleet();
    const local = { type: "openai-compatible", base_url: model.url, api_key_env: "LOCAL_TOKEN" };
    machine.configure({ ...UNRESTRICTED, providers: { local } });
    const scripts = { systemctl: RUNNING, loginctl: "echo Linger=no", journalctl: "echo a line" };
    const { service, calls } = standIns(scripts, { LOCAL_TOKEN: "from-the-shell" });
    const unit = join(machine.home, ".config/systemd/user/farhand.service");
    const keys = join(machine.farhandHome, "service.env");

    const first = await service(machine, "install");
    expect(first).toMatchObject({ code: 0, stderr: expect.stringContaining(`LOCAL_TOKEN=… to ${keys}`) });
    expect(first.stderr).toContain("sudo loginctl enable-linger");
    expect(readFileSync(unit, "utf8")).not.toContain("from-the-shell");
    expect(calls().filter((call) => !call.includes(" show"))).toEqual([
      "systemctl --user daemon-reload",
      `systemctl --user enable ${unit}`,
      "systemctl --user restart farhand.service",
      "",
    ]);

    writeFiles(machine.farhandHome, { "service.env": '# keys\nLOCAL_TOKEN="kept-key"\nSPARE=kept-too\n' });
    chmodSync(keys, 0o644);
    const { stderr } = await service(machine, "install");
    expect(stderr).toContain("open to other accounts");
    expect(stderr).not.toContain("LOCAL_TOKEN");
    await machine.crash();
    await machine.restart();
    model.call("execute_command", { command: "env" });
    model.reply("done");
    await machine.succeed("ask", "alpha", "show the environment");
    expect(model.requests[0].headers.authorization).toBe("Bearer kept-key");
    expect(model.results()[0]).toContain("PATH=");
    expect(model.results()[0]).not.toContain("kept-");

    // From a shell with another FARHAND_HOME than the service's.
    const elsewhere = standIns(scripts, { FARHAND_HOME: scratch() });
    const status = async () => JSON.parse((await elsewhere.service(machine, "status", "--json")).stdout);
    expect(await status()).toMatchObject({
      installed: true,
      running: true,
      pid: 42,
      linked: true,
      outdated: false,
      file: unit,
    });
    expect((await service(machine, "logs", "-n", "5", "-f")).stdout).toBe("a line\n");
    expect(calls().at(-2)).toMatch(/--user-unit=farhand.service --lines=5 .*--follow/);

    await (await hub.connect()).call("machines.remove", { machine: machine.id });
    await machine.daemon.prints("No longer dialling");
    const revoked = expect.stringMatching(/credential was revoked.*farhand login.*No longer dialling/);
    expect(await status()).toMatchObject({ daemon: true, linked: false, link: revoked });
    expect((await service(machine, "status")).code).toBe(1);
    await machine.succeed("login", hub.url, "--key", hub.key);
    await expect
      .poll(async () => (await service(machine, "status")).stdout)
      .toMatch(/pid 42\nLink +Linked to/);

    const left = await machine.succeed("connect", "exec", machine.id, "--", "sleep 600 & echo $!");
    await machine.daemon.kill("SIGTERM");
    expect(isRunning(left)).toBe(true);
    expect((await service(machine, "uninstall")).stdout).toContain("ended its commands");
    expect(isRunning(left)).toBe(false);
    expect(calls()).toContain("systemctl --user disable --now farhand.service");
    expect([unit, keys].map(existsSync)).toEqual([false, true]);
    expect((await service(machine, "uninstall")).stdout).toContain("There is no service");
  },
);

test.runIf(process.platform === "linux")(
  "a hub's service keeps its settings out of its unit, and logs with the journal's priorities",
  async () => {
    const host = newHost();
    const secret = "5e".repeat(32);
    const { service } = standIns(
      { systemctl: RUNNING, loginctl: "echo Linger=yes" },
      { FARHAND_SECRET: secret },
    );
    expect(await service(host, "install", "--port", "0")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("Add --hub"),
    });
    expect((await service(host, "install", "--hub", "--port", "many")).code).not.toBe(0);
    expect(await service(host, "install", "--hub", "--port", "0")).toMatchObject({ code: 0 });
    const unit = readFileSync(join(host.home, ".config/systemd/user/farhand-hub.service"), "utf8");
    expect(unit).toMatch(/"service" "run-hub"\n.*SyslogIdentifier=farhand-hub\n.*LimitNOFILE/s);
    expect(unit).not.toContain(secret);
    const settings = join(host.farhandHome, "hub.env");
    expect([readFileSync(settings, "utf8"), statSync(settings).mode & 0o777]).toEqual([
      `FARHAND_PORT='0'\nFARHAND_SECRET='${secret}'\n`,
      0o600,
    ]);

    const journal = join(host.home, "journal");
    const stderr = openSync(journal, "w");
    const { dev, ino } = statSync(journal);
    const env = { ...host.environment, JOURNAL_STREAM: `${dev}:${ino}` };
    const hub = spawn(host.farhand[0], [host.farhand[1], "service", "run-hub"], {
      env,
      stdio: ["ignore", "ignore", stderr],
    });
    onTestFinished(() => void hub.kill("SIGKILL"));
    closeSync(stderr);
    await expect
      .poll(() => readFileSync(journal, "utf8"))
      .toMatch(/^<6>hub: Listening on http:\/\/127.0.0.1:(?!7433)/m);
  },
);

test("a root that the account can't open is refused, and one that it can't write is named", async () => {
  const { uid, gid } = process.getuid() === 0 ? findAccount("nobody") : {};
  const host = newHost({}, { uid, gid });
  const [closed, readOnly] = ["closed", "read-only"].map((name) => join(host.work, name));
  mkdirSync(closed, { mode: 0 });
  onTestFinished(() => chmodSync(closed, 0o700));
  mkdirSync(readOnly, { mode: 0o555 });
  expect(await host.run("remote", "enable", "--root", join(closed, "app"))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`can't open ${closed}/app`),
  });
  const { code, stderr } = await host.run("remote", "enable", "--root", readOnly, "--read", closed);
  expect([code, stderr]).toEqual([
    0,
    expect.stringMatching(/can't write in .*read-only.*can't read .*closed/s),
  ]);
});
