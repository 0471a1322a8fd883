import { closeSync, constants, openSync, writeSync } from "node:fs";
import { Writable } from "node:stream";
import type { IPty } from "@lydell/node-pty";
import { isMusl } from "../platform/libc.ts";
import { closeOnExec } from "../platform/processes/descriptors.ts";
import type { ShellListener } from "../platform/processes/shell.ts";
import { ProcessTree, signal } from "../platform/processes/tree.ts";
import type { Spec } from "./messages.ts";
import type { Running } from "./running.ts";

const RETRY_MS = 5;
/** How often a paused program is checked for an exit, since node-pty drops what is still unread 200 ms after one. */
const EXIT_POLL_MS = 25;

/** Starts a program on a pseudo-terminal of its own. */
export async function startOnTerminal(
  { program, args, name, size, directory, environment }: Extract<Spec, { type: "terminal" }>,
  listener: ShellListener,
): Promise<Running> {
  // node-pty is built for glibc alone.
  if (isMusl())
    throw new Error(
      "This machine uses musl, as Alpine does, where Farhand opens no terminals. Commands do run.",
    );
  const { spawn } = await import("@lydell/node-pty");
  const pty = spawn(program, args, { ...size, name, cwd: directory, env: environment }) as IPty & {
    fd: number;
    ptsName: string;
  };
  // node-pty leaves this open to every later child, and a sandboxed one could then type into a shell that nothing confines.
  closeOnExec(pty.fd);
  // Unless the other end is held open, a quick shell's last output is lost.
  const held = openSync(pty.ptsName, constants.O_RDWR | constants.O_NOCTTY);
  let over = false;
  let paused: NodeJS.Timeout | undefined;
  const alive = () => !over && signal(pty.pid, 0);
  pty.onData((text) => listener.onOutput(0, Buffer.from(text)));

  function setReading(reading: boolean): void {
    if (reading) {
      clearInterval(paused);
      paused = undefined;
      pty.resume();
    } else if (!paused && alive()) {
      paused = setInterval(() => alive() || setReading(true), EXIT_POLL_MS);
      pty.pause();
    }
  }

  /** Writes what the program will take. node-pty's own write would spin for as long as the program doesn't read. */
  function type(bytes: Buffer, done: () => void): void {
    let taken = bytes.length;
    try {
      if (alive()) taken = writeSync(pty.fd, bytes);
    } catch (error) {
      // Any other failure means that the terminal has closed, which `exited` reports.
      if (Object(error).code === "EAGAIN") taken = 0;
    }
    if (taken < bytes.length) setTimeout(type, RETRY_MS, bytes.subarray(taken), done);
    else done();
  }

  return {
    pid: pty.pid,
    input: new Writable({ write: (bytes, _encoding, done) => type(bytes, done) }),
    setReading,
    resize: ({ cols, rows }) => alive() && pty.resize(cols, rows),
    exited: new Promise((resolve) =>
      pty.onExit(({ exitCode, signal: killedBy }) => {
        over = true;
        closeSync(held);
        resolve({ code: killedBy ? 128 + killedBy : exitCode, signal: null });
      }),
    ),
    lingers: () => false,
    async end() {
      if (over) return;
      const tree = new ProcessTree([pty.pid]);
      tree.living();
      pty.kill("SIGHUP");
      await tree.end();
    },
    close: () => clearInterval(paused),
  };
}
