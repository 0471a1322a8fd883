import { once, setMaxListeners } from "node:events";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import { type Command, InvalidArgumentError } from "commander";
import { ByteLog } from "../../../base/byte-log.ts";
import { FarhandError, messageOf } from "../../../base/errors.ts";
import type { Connection } from "../../../client/connection.ts";
import { type ForwardTarget, forwardConnection } from "../../../client/forward.ts";
import { withUnlock } from "../../../client/passwords.ts";
import { findMachine, offlineError } from "../../../fleet/targets.ts";
import { errorCode } from "../../../platform/files.ts";
import type { Sink, Source } from "../../../protocol/stream.ts";
import { type ClientOptions, withHub } from "../../connections/hub.ts";
import { examples } from "../../parsing/lazy-command.ts";
import { withClientOptions } from "../../parsing/options.ts";
import { portNumber } from "../../parsing/values.ts";
import { stopSignal } from "../../process/lifetime.ts";
import { printOutcome, remark } from "../../process/output.ts";
import { CardPrompter } from "../../turns/card-prompter.ts";

const READ_AHEAD_BYTES = 512 * 1024;

interface Route extends Omit<ForwardTarget, "machine"> {
  local: number;
}

export function forwardCommand(command: Command): void {
  withClientOptions(command)
    .description("Reach a port of a machine's from this computer's loopback, as ssh -L does")
    .argument("<machine>")
    .argument(
      "<local_port:host:port...>",
      "the host as the machine knows it; local port 0 takes a free one",
      routes,
    )
    .addHelpText(
      "after",
      examples("connect forward db-1 5432:localhost:5432", "connect forward web-1 8080:[::1]:80"),
    )
    .action(forward);
}

function routes(text: string, earlier: Route[] = []): Route[] {
  const [, local, bracketed, plain, port] =
    /^(\d+):(?:\[([\w:.%]+)\]|([^\s:[\]]+)):(\d+)$/.exec(text.trim()) ?? [];
  const host = bracketed ?? plain;
  if (local && host && port && Number(port) > 0)
    return [...earlier, { local: portNumber(local), host, port: portNumber(port) }];
  throw new InvalidArgumentError("Expected LOCAL_PORT:HOST:PORT, such as 5432:localhost:5432.");
}

function forward(name: string, wanted: Route[], options: ClientOptions): Promise<void> {
  return withHub(options, async (hub) => {
    const machine = await findMachine(hub, name, remark);
    if (!machine.online) throw offlineError(machine);
    const prompter = new CardPrompter({ hub: async () => hub });
    await withUnlock(machine, prompter, () => hub.call("forward.check", { machine: machine.id }));

    const stopped = stopSignal();
    const closing = new AbortController();
    setMaxListeners(0, closing.signal);
    const carried = new Set<Promise<void>>();
    const servers: Server[] = [];
    try {
      for (const { local, host, port } of wanted) {
        const server = await listen(local, (socket) => {
          const carrying = carry(hub, { machine: machine.id, host, port }, socket, closing.signal);
          carried.add(carrying);
          void carrying.then(() => carried.delete(carrying));
        });
        servers.push(server);
        const { port: local_port } = server.address() as AddressInfo;
        const words = `Forwarding 127.0.0.1:${local_port} to ${host}:${port} on ${machine.hostname}. Ctrl-C ends it.`;
        printOutcome(options, { local_port, host, port }, words);
      }
      await new Promise((resolve, reject) => {
        void stopped.then(resolve);
        hub.onStatus((status) => status.state === "closed" && reject(status.problem));
      });
    } finally {
      for (const server of servers) server.close();
      closing.abort();
      await Promise.all(carried);
    }
  });
}

async function listen(port: number, onSocket: (socket: Socket) => void): Promise<Server> {
  const server = createServer({ allowHalfOpen: true, noDelay: true }, onSocket).listen(port, "127.0.0.1");
  await once(server, "listening").catch((error) => {
    const why = { EADDRINUSE: "it is in use", EACCES: "only root may use it" }[errorCode(error) ?? ""];
    const message = `Could not listen on port ${port} here: ${why ?? messageOf(error)}. Choose another, or 0 for any.`;
    throw new FarhandError("conflict", message);
  });
  return server;
}

/** A connection that fails is reset, so that its program doesn't take what came for the whole. */
async function carry(
  hub: Connection,
  target: ForwardTarget,
  socket: Socket,
  closing: AbortSignal,
): Promise<void> {
  const broken = new AbortController();
  const sent = new ByteLog();
  socket
    .on("data", (bytes) => {
      sent.append(bytes);
      socket.pause();
    })
    .on("end", () => sent.finish())
    .on("error", () => broken.abort());
  const source: Source = {
    read(offset, signal) {
      if (sent.end - offset < READ_AHEAD_BYTES) socket.resume();
      return sent.read(offset, signal);
    },
    release: (offset) => sent.release(offset),
  };
  const sink: Sink = {
    write: (bytes) => new Promise((resolve) => socket.write(bytes, resolve)),
    end: () => socket.end(),
  };
  const abandon = () => {
    broken.abort();
    socket.resetAndDestroy();
  };
  closing.addEventListener("abort", abandon);
  try {
    await forwardConnection(hub, target, { source, sink, signal: broken.signal });
  } catch (error) {
    if (!broken.signal.aborted) remark(messageOf(error), "yellow");
    if (!socket.destroyed) socket.resetAndDestroy();
  }
  closing.removeEventListener("abort", abandon);
}
