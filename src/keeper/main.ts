import { existsSync, rmSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { join } from "node:path";
import { Reaper } from "../platform/processes/tree.ts";
import { Sandbox } from "../platform/sandbox/sandbox.ts";
import { Kept, type Surroundings } from "./kept.ts";
import { Channel, type Order, type Report } from "./messages.ts";
import { start } from "./start.ts";

/*
 * The keeper is the parent of every command, shell and forwarded connection, so that they outlive the daemon.
 * It decides nothing and stores nothing. It leaves once it has no daemon and holds nothing.
 * It is bundled apart and kept small, since a command may wait for it to start.
 */

const REVIEW_MS = 1_000;
/** A result that no daemon has come for in this long is dropped. */
const ABANDONED_MS = 7 * 24 * 60 * 60 * 1000;

const [path = "", ...reapCommand] = process.argv.slice(2);
const sandbox = new Sandbox(join(import.meta.dirname, "supervise.js"));
const surroundings: Surroundings = { reaper: new Reaper(reapCommand) };
const processes = new Map<string, Kept>();
let daemon: Channel<Order, Report> | undefined;
let aloneSince = performance.now();

createServer(accept).listen(path, () => process.stdout.write("\n"));
// The daemon that started it may have gone by then.
process.stdout.on("error", () => undefined);
for (const name of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(name, quit);
// One process that can't be resized or looked at must not end the keeper, and with it all the others.
process.on("unhandledRejection", () => undefined);
setInterval(review, REVIEW_MS);

function accept(socket: Socket): void {
  const channel: Channel<Order, Report> = new Channel(socket, (order, bytes) => {
    if (order.type === "attach") attach(channel);
    else if (order.type === "quit") void quit();
    else if (channel === daemon) obey(order, bytes, channel);
  });
  socket.on("close", () => {
    if (channel !== daemon) return;
    daemon = surroundings.report = undefined;
    aloneSince = performance.now();
    sandbox.close();
    if (processes.size === 0) leave();
    review();
  });
}

function attach(channel: Channel<Order, Report>): void {
  daemon?.socket.destroy();
  daemon = channel;
  surroundings.report = (report, bytes) => channel.send(report, bytes);
  channel.send({ type: "found", processes: [...processes.values()].map((kept) => kept.describe()) });
  for (const kept of processes.values()) kept.replay();
  channel.send({ type: "ready" });
}

function obey(
  order: Exclude<Order, { type: "attach" | "quit" }>,
  bytes: Buffer[],
  from: Channel<Order, Report>,
): void {
  if (order.type === "prepare") {
    sandbox.prepare(order.programFolders);
    return;
  }
  const kept = processes.get(order.id);
  const answer = async (ask: number, work?: Promise<unknown>) =>
    from.send({ type: "answer", ask, value: Number(await work?.catch(() => 0)) || 0 });
  switch (order.type) {
    case "start": {
      const { id, spec, note } = order;
      const holding = { ...order.holding, untilExit: spec.type !== "command" || spec.apart };
      processes.set(
        id,
        new Kept(id, note, holding, surroundings, (listener) => start(spec, sandbox, listener)),
      );
      processes.get(id)?.setDeadline(order.msLeft);
      break;
    }
    case "note":
      if (kept) kept.note = order.note;
      break;
    case "deadline":
      kept?.setDeadline(order.ms);
      break;
    case "take":
      kept?.take(order.output, order.offset);
      break;
    case "resize":
      void kept?.resize(order.size);
      break;
    case "write":
      void answer(order.ask, kept?.write(order.writer, order.offset, bytes));
      break;
    case "endInput":
      void kept?.endInput();
      break;
    case "end":
      void answer(order.ask, kept?.end());
      break;
    case "forget":
      processes.delete(order.id);
      break;
  }
}

function review(): void {
  const alone = daemon ? 0 : performance.now() - aloneSince;
  const all = [...processes.values()];
  // With its socket gone, as when the state folder is removed, nobody could ever find or end what it holds.
  if (!existsSync(path)) void quit();
  else if (alone > (all.length > 0 ? ABANDONED_MS : 10 * REVIEW_MS) && all.every(({ isOver }) => isOver))
    leave();
  else if (!daemon) for (const kept of all) kept.review();
}

async function quit(): Promise<void> {
  await Promise.all([...processes.values()].map((kept) => kept.end()));
  // The daemon is told first how they ended.
  if (daemon) daemon.socket.end(leave);
  else leave();
}

function leave(): never {
  rmSync(path, { force: true });
  process.exit();
}
