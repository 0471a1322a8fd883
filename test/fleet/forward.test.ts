import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { startFleet } from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";
import { needProgram } from "../support/programs.ts";
import { launchPostgres, SERVICE_PROGRAMS } from "../support/services.ts";

async function start() {
  const fleet = await startFleet({ config: { remote: { terminal: true } } });
  const { hub, machine } = fleet;
  await hub.api("users.update", { user: "ops", permissions: ["run", "terminal"] });
  async function forward(port) {
    const running = machine.start(["connect", "forward", "alpha", `0:127.0.0.1:${port}`]);
    const [, local] = await running.prints(/Forwarding 127.0.0.1:(\d+)/);
    const dial = () => connect({ port: Number(local), host: "127.0.0.1", allowHalfOpen: true });
    return { ...running, port: local, dial };
  }
  return { ...fleet, forward };
}

async function listen(onSocket) {
  const server = createServer({ allowHalfOpen: true }, (socket) =>
    onSocket(socket.on("error", () => undefined)),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { port: server.address().port, close: () => server.close() };
}

test("psql works through a forward, and its transaction outlives the daemon", async (context) => {
  for (const program of SERVICE_PROGRAMS) needProgram(context, program);
  const psql = needProgram(context, "psql");
  useProcesses("daemon");
  const [{ machine, forward }, postgres] = await Promise.all([start(), launchPostgres()]);
  onTestFinished(postgres.remove);
  const url = new URL(postgres.url);
  url.port = (await forward(url.port)).port;

  const running = promisify(execFile)(psql, ["-XAtq", "-v", "ON_ERROR_STOP=1", url.href]);
  const { stdin, stdout } = running.child;
  stdin.write("BEGIN; CREATE TEMP TABLE t AS SELECT generate_series(1, 100000) AS n; SELECT 'made';\n");
  await once(stdout, "data");
  await machine.crash();
  stdin.end("SELECT sum(n) FROM t; COMMIT;\n");
  await machine.restart();
  expect((await running).stdout).toBe("made\n5000050000\n");
  expect(await machine.succeed("permissions", "audit", "--json")).toMatch(
    /"tool":"forward".*"decision":"allow"/,
  );
});

test("each side may end its half while the other goes on, and the connection is then gone from the machine", async () => {
  const { hub, machine, forward } = await start();
  const { port } = await listen((socket) => {
    const pieces = [];
    socket
      .on("data", (piece) => pieces.push(piece))
      .on("end", () => socket.end(Buffer.concat(pieces).reverse()));
  });
  const { dial } = await forward(port);
  const sent = [randomBytes(6_000_000), randomBytes(10), Buffer.alloc(0)];
  const answers = await Promise.all(sent.map((bytes) => buffer(dial().end(bytes))));
  expect(answers.map((answer, index) => answer.reverse().equals(sent[index]))).toEqual([true, true, true]);
  const connection = await hub.connect();
  await expect.poll(() => connection.call("jobs.list", { machine: machine.id })).toEqual([]);
});

test("a connection that breaks or is refused is reset and explained, and Ctrl-C closes those that are open", async () => {
  const { forward } = await start();
  const accepted = [];
  const server = await listen((socket) => accepted.push(socket.resume()));
  const running = await forward(server.port);
  const broken = expect(buffer(running.dial())).rejects.toThrow("ECONNRESET");
  await expect.poll(() => accepted).toHaveLength(1);
  accepted[0].resetAndDestroy();
  await broken;

  const open = expect(buffer(running.dial())).rejects.toThrow("ECONNRESET");
  await expect.poll(() => accepted).toHaveLength(2);
  server.close();
  await expect(buffer(running.dial())).rejects.toThrow("ECONNRESET");
  await running.prints(/Could not connect to 127.0.0.1:\d+ from the machine: .*ECONNREFUSED/);

  expect(await running.kill("SIGINT")).toMatchObject({ code: 0 });
  await open;
  await expect.poll(() => accepted[1].errored?.code).toBe("ECONNRESET");
});

test("a forward needs what a shell needs, and its connections end with that right", async () => {
  const { hub, machine, forward } = await start();
  const { port } = await listen((socket) => socket.pipe(socket));
  const refusal = async (route, ...args) =>
    (await machine.run("connect", "forward", "alpha", route, ...args)).stderr;
  const route = `0:localhost:${port}`;
  expect(await refusal("5432")).toContain("LOCAL_PORT:HOST:PORT");
  expect(await refusal(`${port}:localhost:80`)).toContain("it is in use");
  expect(await refusal(route, "--key", await hub.addUser("sam", "--allow", "run"))).toContain(
    "Open a terminal",
  );
  expect(await refusal(route, "--key", await hub.addUser("kim", "--allow", "run,terminal"))).toContain(
    "terminal_users",
  );

  const socket = (await forward(port)).dial();
  socket.write("echo");
  await once(socket, "data");
  const ended = once(socket, "error");
  await hub.api("users.update", { user: "ops", permissions: ["run"] });
  expect(await ended).toMatchObject([{ code: "ECONNRESET" }]);
});

test.for(["the server has gone", "the machine forbids shells"])(
  "a client that only writes is reset once %s",
  async (why) => {
    const { machine, forward } = await start();
    const accepted = [];
    const { port } = await listen((socket) => accepted.push(socket.resume()));
    const socket = (await forward(port)).dial().on("error", () => undefined);
    await expect.poll(() => accepted).toHaveLength(1);
    if (why.includes("server")) accepted[0].destroy();
    else machine.configure({});
    await expect.poll(() => socket.destroyed || void socket.write("a log line\n")).toBe(true);
  },
);
