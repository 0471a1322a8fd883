import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { clientOf, openChat } from "../support/fleet.ts";
import { newHost } from "../support/host.ts";
import { needProgram, needSandbox } from "../support/programs.ts";
import { listen, turnsIn } from "../support/sandboxed.ts";
import { scratch, writeFiles } from "../support/scratch.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

// An operator's everyday tasks, after `npm start` and with no settings changed.

async function startUp(context) {
  await needSandbox(context);
  const model = await startScriptedModel();
  const host = newHost({ OPENAI_API_KEY: "made-up", OPENAI_BASE_URL: model.url });
  const up = host.start(["up", "--port", "0"]);
  const [, url] = await up.prints(/(http\S+)#sign-in=/);
  const [{ key }] = Object.values(
    JSON.parse(readFileSync(join(host.farhandHome, "credentials.json"), "utf8")).logins,
  );
  const connection = await clientOf(url, key).connect();
  const [machine] = await connection.call("machines.list", {});
  const chat = await openChat(connection, machine);
  return { host, up, url, key, model, machine, connection, chat, ...turnsIn(chat, model, connection) };
}

/** A folder outside the roots that every account can read, as /etc/nginx is. */
function systemFolder(files) {
  const folder = scratch(files);
  chmodSync(folder, 0o755);
  return folder;
}

async function freePort() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

const cardsIn = (results) => results.flatMap(({ cards }) => cards);

test("the agent finds the cause of 502s, edits nginx's config and reloads it, with two cards", async (context) => {
  const program = needProgram(context, "nginx");
  needProgram(context, "ss");
  const [{ allowing, up }, app] = await Promise.all([startUp(context), listen(0, "127.0.0.1")]);
  expect(up.seen.stdout).toContain("the whole machine is in view");
  const [port, wrong] = [await freePort(), await freePort()];
  const buffers = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (kind) => `${kind}_temp_path ${kind};`,
  );
  const etc = systemFolder({
    "nginx.conf": `daemon off; pid nginx.pid; error_log error.log; events {}\nhttp { access_log off; ${buffers.join(" ")} include site.conf; }\n`,
    "site.conf": `server {\n  listen 127.0.0.1:${port};\n  location / { proxy_pass http://127.0.0.1:${wrong}; }\n}\n`,
  });
  const flags = ["-p", etc, "-c", "nginx.conf", "-e", "stderr"];
  const nginx = spawn(program, flags, { stdio: "ignore" });
  onTestFinished(() => nginx.kill() && once(nginx, "exit"));
  const status = async () =>
    (await fetch(`http://127.0.0.1:${port}/`, { headers: { connection: "close" } })).status;
  await expect.poll(status).toBe(502);

  const site = join(etc, "site.conf");
  const results = await allowing(
    `for pid in $(pgrep -x nginx); do ps -o args= -p $pid; done`,
    `tail -n 5 ${etc}/error.log`,
    ["grep", { pattern: "proxy_pass", path: etc }],
    "ss -tln",
    ["file_edit", { path: site, old_text: `:${wrong}`, new_text: `:${app.port}` }],
    `nginx ${flags.join(" ")} -t && nginx ${flags.join(" ")} -s reload`,
  );
  const [running, log, config, listening] = results.map(({ output }) => output);
  expect(results.map(({ status }) => status)).toEqual(Array(6).fill("ok"));
  expect(running).toContain(`master process ${program} -p ${etc}`);
  expect(log).toMatch(new RegExp(`Connection refused.*127.0.0.1:${wrong}`));
  expect(config).toContain(`127.0.0.1:${wrong}`);
  expect(listening).toContain(`127.0.0.1:${app.port} `);
  expect(cardsIn(results)).toMatchObject([
    {
      path: site,
      for_approver: true,
      diff: expect.stringContaining(`+  location / { proxy_pass http://127.0.0.1:${app.port}`),
    },
    { command: expect.stringContaining("-s reload") },
  ]);
  await expect.poll(status).toBe(200);
});

test("the agent finds what fills a disk, in private folders and homes too, with no card", async (context) => {
  const { host, denying } = await startUp(context);
  const big = (kibibytes) => Buffer.alloc(kibibytes * 1024, 1);
  const data = systemFolder({ "log/app.log": big(300), "db/table": big(2_000) });
  chmodSync(join(data, "db"), 0o700);
  writeFiles(host.home, { "dump.sql": big(1_000), ".ssh/key": big(500) });
  const results = await denying(
    `df -P ${data}`,
    `du -sk ${data}/* ${host.home} | sort -rn | cut -f2`,
    `find ${data} ${host.home} -type f -size +400k -printf '%s %f\\n' | sort -rn`,
    ["list_dir", { path: join(data, "db") }],
    ["glob", { pattern: "*.sql", path: host.home }],
  );
  expect(results.map(({ output }) => output)).toEqual([
    expect.stringMatching(/^Filesystem.*\n.*% \/\S*\n$/),
    `${data}/db\n${host.home}\n${data}/log\n`,
    "2048000 table\n1024000 dump.sql\n512000 key\n",
    "table",
    expect.stringContaining("dump.sql"),
  ]);
  expect(cardsIn(results)).toEqual([]);
});

test("a coordinator finds which of three machines has another config, with no card", async (context) => {
  const { host, url, key, model, machine } = await startUp(context);
  const others = await Promise.all(
    ["web-2", "web-3"].map(async (name) => {
      const server = newHost();
      await server.succeed("login", url, "--key", key, "--name", name);
      await server.succeed("remote", "enable", "--root", server.work, "--scope", "system");
      await server.start(["daemon"]).prints("Linked to");
      return server;
    }),
  );
  // The three share one disk here, so each has its nginx.conf beside its own root.
  for (const [index, { work }] of [host, ...others].entries()) {
    writeFiles(join(work, ".."), {
      "etc/nginx.conf": `worker_processes ${index === 2 ? 1 : 4};\nevents {}\n`,
    });
    chmodSync(join(work, ".."), 0o755);
  }
  const all = `${machine.hostname},web-2,web-3`;
  model.call("connect", { operation: "exec", hostname: all, command: "cat ../etc/nginx.conf" });
  model.reply("web-3.");
  expect(await host.succeed("chat", "--machine", all, "-p", "Which one is the odd one out?")).toBe("web-3.");
  expect(JSON.stringify(model.requests.at(-1).body)).toMatch(
    /2 the same, 1 differs.*## web-3 \(ok\).*- worker_processes 4;\\n\+ worker_processes 1;/,
  );
});

test("outside the roots a private file takes an approver's card, which opens that file and no more", async (context) => {
  const { host, allowing } = await startUp(context);
  const etc = systemFolder({ "a.log": "first\n", "b.log": "second\n" });
  for (const name of ["a.log", "b.log"]) chmodSync(join(etc, name), 0o640);
  const [read, both] = await allowing(
    ["read_file", { path: `${etc}/a.log` }],
    `cat ${etc}/a.log; for f in b; do cat ${etc}/$f.log; done`,
  );
  expect(read).toMatchObject({ output: expect.stringContaining("first"), cards: [{ for_approver: true }] });
  expect(both).toMatchObject({ confinement: "read-only", cards: [{ runs: { approved: "read-only" } }] });
  expect(both.output).toMatch(
    new RegExp(`^first\\n.*Permission denied\\n.*did not let it open ${etc}/b.log`),
  );
  const [{ id }] = JSON.parse(await host.succeed("connect", "list", "--json"));
  expect(await host.succeed("connect", "exec", id, "--", `cat ${etc}/b.log > ${etc}/c; cat ${etc}/c`)).toBe(
    "second",
  );
});

test("a first start keeps the limits that a config already has", async () => {
  const host = newHost();
  host.configure({ remote: { max_mode: "plan" } });
  await host.start(["up", "--port", "0"]).prints("#sign-in=");
  expect(JSON.parse(await host.succeed("remote", "status", "--json"))).toMatchObject({
    scope: "roots",
    max_mode: "plan",
  });
});
