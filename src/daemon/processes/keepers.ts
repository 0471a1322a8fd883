import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { type Deferred, deferred } from "../../base/async.ts";
import { FarhandError } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { Channel, type Order, type Report } from "../../keeper/messages.ts";
import { errorCode } from "../../platform/files.ts";

/** Short, so that a keeper's socket fits wherever the daemon's own does. */
const NAME_LENGTH = 6;

type Question = Extract<Order, { ask: number }>;
export type News = Extract<Report, { type: "found" | "output" | "state" }>;

/** The daemon's connection to one keeper. */
export class KeeperLink {
  private readonly channel: Channel<Report, Order>;
  private readonly asked = new Map<number, Deferred<number>>();
  private readonly attached = deferred();
  private lastAsk = 0;
  /** Resolves once the keeper has told of all that it holds, or has gone. */
  readonly ready = this.attached.promise;
  readonly closed: Promise<void>;

  constructor(socket: Socket, onNews: (news: News, bytes: Buffer[]) => void) {
    this.channel = new Channel(socket, (report, bytes) => {
      if (report.type === "ready") this.attached.resolve();
      else if (report.type !== "answer") onNews(report, bytes);
      else {
        this.asked.get(report.ask)?.resolve(report.value);
        this.asked.delete(report.ask);
      }
    });
    this.closed = new Promise<void>((resolve) => socket.on("close", () => resolve())).then(() => {
      this.attached.resolve();
      for (const answer of this.asked.values()) answer.reject(outOfReach());
    });
    this.tell({ type: "attach" });
  }

  get isOpen(): boolean {
    return this.channel.socket.writable;
  }

  tell(order: Exclude<Order, Question>): void {
    this.channel.send(order);
  }

  async ask(question: (ask: number) => Question, bytes?: Uint8Array): Promise<number> {
    if (!this.isOpen) throw outOfReach();
    const answer = deferred<number>();
    this.asked.set(++this.lastAsk, answer);
    this.channel.send(question(this.lastAsk), bytes);
    return answer.promise;
  }

  /** Hangs up, after what has been said. A keeper that holds nothing then leaves. */
  close(): void {
    this.channel.socket.destroySoon();
  }
}

export function outOfReach(): FarhandError {
  return new FarhandError("lost", "The daemon is stopping, or has lost touch with its processes.");
}

/** Starts a keeper, and connects to it. `reapCommand` ends its processes if it is killed. */
export async function startKeeper(
  folder: string,
  reapCommand: readonly string[],
  script: string,
): Promise<Socket> {
  const path = join(folder, randomId().slice(0, NAME_LENGTH));
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const { PATH, TMPDIR } = process.env;
  const child = spawn(process.execPath, [script, path, ...reapCommand], {
    cwd: "/",
    env: { PATH, TMPDIR },
    detached: true,
    stdio: ["ignore", "pipe", "pipe"],
  });
  child.unref();
  const failed = Promise.all([text(child.stderr), once(child, "exit")]).then(([complaint]) => {
    const why = /^\w*Error.*/m.exec(complaint)?.[0] ?? "it was ended";
    throw new FarhandError("internal", `The process that keeps commands running did not start: ${why}`);
  });
  await Promise.race([once(child.stdout, "data"), failed]);
  child.stdout.destroy();
  child.stderr.destroy();
  return dial(path);
}

/** Connects to each keeper that an earlier daemon left, and removes the sockets of those that a reboot ended. */
export async function findKeepers(folder: string): Promise<Socket[]> {
  const entries = existsSync(folder) ? readdirSync(folder, { withFileTypes: true }) : [];
  const paths = entries.filter((entry) => entry.isSocket()).map(({ name }) => join(folder, name));
  const found = paths.map((path) =>
    dial(path).catch((error) => {
      if (!["ECONNREFUSED", "ENOENT"].includes(errorCode(error) ?? "")) throw error;
      rmSync(path, { force: true });
      return undefined;
    }),
  );
  return (await Promise.all(found)).filter((socket) => socket !== undefined);
}

/** Ends every process of a home whose daemon has stopped. Gives whether a keeper held any. */
export async function endKeepers(folder: string): Promise<boolean> {
  const sockets = await findKeepers(folder);
  for (const socket of sockets) new Channel<Report, Order>(socket, () => undefined).send({ type: "quit" });
  await Promise.all(sockets.map((socket) => new Promise((resolve) => socket.on("close", resolve))));
  return sockets.length > 0;
}

async function dial(path: string): Promise<Socket> {
  const socket = connect(path);
  await once(socket, "connect");
  return socket;
}
