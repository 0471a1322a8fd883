import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { mintSessionId } from "../src/base/ids.ts";
import { Connection } from "../src/client/connection.ts";
import { callHub } from "../src/client/hub-api.ts";
import { farhandPaths } from "../src/config/paths.ts";
import { issueCredential } from "../src/hub/auth/credentials.ts";
import { addMember } from "../src/hub/auth/users.ts";
import { openStore } from "../src/hub/store/open.ts";
import { dialHub } from "../src/platform/network/dial.ts";
import { ROUTES } from "../src/protocol/http.ts";
import { NO_USAGE } from "../src/protocol/model.ts";
import { printMemory, withCpu } from "./support/hub-usage.ts";
import { enrolMachines, inBatches, simulateMachine } from "./support/simulated-machine.ts";
import { onStage } from "./support/stage.ts";
import { describeHost, printHeading, printTimes } from "./support/timing.ts";

/* One real hub on SQLite. The machines and windows are sockets of this process, in one workspace. Linux only. */

const MACHINES = Number(process.env.MACHINES ?? 10_000);
const STREAMS = 200;
const TOKENS_A_SECOND = [50, 100];
/** Two heartbeats, so that the figures include the hub's periodic work. */
const STREAM_SECONDS = 30;
/** After this many the turn ends, which the hub writes to disk. */
const TOKENS_A_TURN = 500;

/** The idle machines have a thread of their own, so that their upkeep is not counted as the hub's latency. */
async function keepIdleMachines({ url, credentials }) {
  let open = 0;
  await inBatches(credentials, (credential) => {
    const { connection, linked } = simulateMachine(url, credential);
    let wasOpen = false;
    connection.onStatus(({ state }) => {
      open += Number(state === "open") - Number(wasOpen);
      wasOpen = state === "open";
      if (open === credentials.length) parentPort.postMessage("all linked");
    });
    return linked;
  });
}

/** A machine with one chat, and a window that follows it. Each token's text is the time at which it was due. */
async function openStream({ url, key, user }, { id, credential }) {
  const session = mintSessionId(id);
  const log = [];
  let head = 0;
  const page = ({ after }) => ({
    session,
    after,
    through: head,
    more: false,
    events: log.filter(({ seq }) => seq > after),
  });
  const machine = simulateMachine(url, credential, {
    "session.subscribe": page,
    "mirror.read": page,
    "mirror.heads": ({ after }) => (after || head === 0 ? [] : [{ session, seq: head, deleted: false }]),
  });
  function append(...fresh) {
    const after = head;
    const events = fresh.map((event) => ({ ...event, seq: ++head, at: Date.now() }));
    log.push(...events.filter(({ type }) => type !== "delta"));
    machine.connection.peer.notify("session.events", { session, after, through: head, events });
  }
  await machine.linked;
  append({ type: "session", kind: "agent", directory: "/srv", mode: "auto", author: user });
  const window = await Connection.open({
    dial: (signal) => dialHub(new URL(ROUTES.clientSocket, url), key, signal),
  });
  await window.call("session.subscribe", { session, after: 0 });

  let tokens = Math.floor(Math.random() * TOKENS_A_TURN);
  return {
    connections: [machine.connection, window],
    onToken: (listener) =>
      window.on(
        "session.events",
        ({ events: [first] }) => first.type === "delta" && listener(Number(first.text)),
      ),
    sendToken(due) {
      append({ type: "delta", item: "reply", kind: "text", text: due.toFixed(3) });
      if (++tokens % TOKENS_A_TURN > 0) return;
      append({ type: "text", item: "reply", text: "word ".repeat(TOKENS_A_TURN) });
      append({ type: "done", turn: "turn", status: "ok", usage: NO_USAGE });
      append(
        { type: "message", id: "turn", text: "Go on.", author: user },
        { type: "turn", id: "turn", mode: "auto" },
      );
    },
  };
}

/** Tokens are due on a fixed schedule and timed from then, so a stall anywhere counts against every token that it delays. */
async function measureTokens(streams, rate) {
  const total = streams.length * rate * STREAM_SECONDS;
  const latencies = [];
  const stops = streams.map(({ onToken }) => onToken((due) => latencies.push(performance.now() - due)));
  const start = performance.now();
  const dueAt = (token) => start + (token * 1000) / (rate * streams.length);
  for (let sent = 0; sent < total; await setTimeout(1)) {
    const now = performance.now();
    for (; sent < total && dueAt(sent) <= now; sent++) streams[sent % streams.length].sendToken(dueAt(sent));
  }
  await until(() => latencies.length === total, "Not every token arrived.");
  for (const stop of stops) stop();
  return latencies;
}

async function until(holds, complaint) {
  for (const deadline = performance.now() + 300_000; !(await holds()); await setTimeout(50))
    if (performance.now() > deadline) throw new Error(complaint);
}

/** Written straight into the database, since a command for each would take minutes. */
async function addPeople(home, count) {
  const db = await openStore(farhandPaths({ FARHAND_HOME: home }));
  const people = [];
  for (let number = 0; number < count; number++) {
    const { user, workspace } = await addMember(db, {
      name: `person-${number}`,
      workspace: "default",
      admin: false,
      permissions: ["run"],
    });
    people.push({
      user,
      key: await issueCredential(db, { kind: "api", user: user.id, workspace: workspace.id }),
    });
  }
  await db.destroy();
  return people;
}

async function measure({ host }) {
  const hub = host("hub");
  await hub.run("hub", "set", "agents", "on");
  const people = await addPeople(hub.home, STREAMS);
  const [{ key }] = people;
  // One key enrols the whole fleet, faster than the usual rate allows.
  const serve = (port) => hub.start(["hub", "--port", port, "--max-rate", "10000"], /Listening on (\S+)\n/);
  const { 1: url, pid } = await serve("0");
  const api = (route, input = {}) =>
    callHub(url, route, input, { headers: { authorization: `Bearer ${key}` } });
  console.log(`${MACHINES} machines, ${STREAMS} of them streaming to a person each, on ${describeHost()}`);
  printMemory("with no machines", pid);

  const machines = await enrolMachines(url, key, MACHINES);
  const credentials = machines.slice(STREAMS).map(({ credential }) => credential);
  const idle = new Worker(new URL(import.meta.url), { workerData: { url, credentials } });
  await once(idle, "message");
  const streams = await inBatches(machines.slice(0, STREAMS), (machine) =>
    openStream({ url, ...people.pop() }, machine),
  );
  const connections = streams.flatMap((stream) => stream.connections);
  await withCpu(pid, () =>
    setTimeout(STREAM_SECONDS * 1000).then(() => printMemory("with all linked and idle", pid)),
  );

  printHeading();
  for (const rate of TOKENS_A_SECOND)
    await withCpu(pid, async () =>
      printTimes(`A token, at ${rate} a second in each stream`, await measureTokens(streams, rate)),
    );
  printMemory("after streaming", pid);

  const [killed, relinked] = [performance.now(), once(idle, "message")];
  process.kill(pid, "SIGKILL");
  await until(() => connections.every(({ status }) => status.state !== "open"), "The hub did not end.");
  const second = await serve(new URL(url).port);
  await withCpu(second.pid, async () => {
    await relinked;
    await until(
      () => connections.every(({ status }) => status.state === "open"),
      "Not every stream came back.",
    );
    console.log(`All linked again ${((performance.now() - killed) / 1000).toFixed(1)} s after kill -9`);
  });
  const online = (await api("machines.list")).filter((machine) => machine.online).length;
  if (online !== MACHINES) throw new Error(`The hub has only ${online} machines online.`);
  printMemory("after that", second.pid);
  for (const connection of connections) connection.close();
  await idle.terminate();
}

await (isMainThread ? onStage(measure) : keepIdleMachines(workerData));
