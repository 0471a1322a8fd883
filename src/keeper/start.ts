import { once } from "node:events";
import { closeSync } from "node:fs";
import { connect, Socket } from "node:net";
import { openPipe } from "../platform/processes/descriptors.ts";
import { type ShellListener, shellArguments, startShell } from "../platform/processes/shell.ts";
import type { Sandbox } from "../platform/sandbox/sandbox.ts";
import type { Spec } from "./messages.ts";
import { startOnTerminal } from "./pty.ts";
import type { Running } from "./running.ts";

const CONNECT_MS = 20_000;

export function start(spec: Spec, sandbox: Sandbox, listener: ShellListener): Promise<Running> {
  if (spec.type === "terminal") return startOnTerminal(spec, listener);
  return spec.type === "command" ? startCommand(spec, sandbox, listener) : startConnection(spec, listener);
}

async function startCommand(
  { command, directory, environment, apart, ...spec }: Extract<Spec, { type: "command" }>,
  sandbox: Sandbox,
  listener: ShellListener,
): Promise<Running> {
  const options = { directory, environment, apart };
  const pipe = spec.input ? openPipe() : undefined;
  const input = pipe && new Socket({ fd: pipe.writing, readable: false, writable: true });
  const startConfined = ({ programFolders, ...settings }: NonNullable<typeof spec.sandbox>) => {
    // A supervisor that was waiting can't inherit the pipe, so it opens this process's end of it.
    const path = pipe && `/proc/${process.pid}/fd/${pipe.reading}`;
    const confined = { ...options, ...settings, args: shellArguments(command), input: path };
    return sandbox.start(confined, programFolders, listener);
  };
  try {
    const shell = await (spec.sandbox
      ? startConfined(spec.sandbox)
      : startShell(command, { ...options, input: pipe?.reading }, listener));
    const { pid, exited, mayPrint, setReading, tree, close } = shell;
    const lingers = () => !shell.isOver() && tree.living().length > 0;
    const end = async () => {
      await tree.end();
      // No signal reaches what runs under sudo. Nobody reads an exec that was stopped, so it gets SIGPIPE, as under ssh.
      if (apart && lingers()) shell.hangUp?.();
    };
    return { pid, input, exited, mayPrint, setReading, lingers, end, close };
  } catch (error) {
    input?.destroy();
    throw error;
  } finally {
    if (pipe) closeSync(pipe.reading);
  }
}

/** A connection exits when the server has sent its last byte, and lingers for as long as it can still be written to. */
async function startConnection(
  { host, port }: Extract<Spec, { type: "connection" }>,
  listener: ShellListener,
): Promise<Running> {
  const socket = connect({ host, port, allowHalfOpen: true, noDelay: true, autoSelectFamily: true });
  const timer = setTimeout(() => socket.destroy(new Error("it did not answer")), CONNECT_MS);
  await once(socket, "connect").finally(() => clearTimeout(timer));
  socket.on("data", (bytes) => listener.onOutput(0, bytes));
  return {
    input: socket,
    setReading: (reading) => void (reading ? socket.resume() : socket.pause()),
    exited: once(socket, "end").then(() => ({ code: 0, signal: null })),
    lingers: () => !socket.destroyed,
    async end() {
      // A plain close would tell the server that it had all of an upload.
      socket.resetAndDestroy().emit("error", new Error("it was closed on the machine"));
    },
    close: () => void socket.destroy(),
  };
}
