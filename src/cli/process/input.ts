import { closeSync, openSync } from "node:fs";
import { createInterface } from "node:readline/promises";
import { Writable } from "node:stream";
import { ReadStream } from "node:tty";
import { pause } from "../../base/async.ts";

/** Keys are discarded for this long before a prompt, so that one meant for the last prompt can't answer it. */
const TYPEAHEAD_MS = 300;

/** Whether a person can be prompted. As with ssh, stdin may be a pipe or a file meanwhile. */
export function hasTerminal(): boolean {
  if (!process.stderr.isTTY) return false;
  const controlling = openControlling();
  if (controlling !== undefined) closeSync(controlling);
  return controlling !== undefined || process.stdin.isTTY === true;
}

/** Reads a line from the terminal, ignoring what was typed before the prompt. Undefined: the input has ended. */
export function readLine(prompt: string, signal: AbortSignal, prefilled = ""): Promise<string | undefined> {
  return withKeyboard(async (input) => {
    signal.throwIfAborted();
    const terminal = createInterface({ input, output: process.stderr });
    terminal.on("SIGINT", interrupt).on("error", hangUp);
    const endOfInput = new Promise<undefined>((resolve) => terminal.once("close", () => resolve(undefined)));
    try {
      const answer = terminal.question(prompt, { signal });
      terminal.write(prefilled);
      return (await Promise.race([answer, endOfInput]))?.trim();
    } finally {
      terminal.close();
    }
  });
}

/** Reads a line that is not shown. */
export function readSecret(prompt: string, signal?: AbortSignal): Promise<string | undefined> {
  return withKeyboard((input) => {
    const nowhere = new Writable({ write: (_chunk, _encoding, done) => done() });
    const terminal = createInterface({ input, output: nowhere, terminal: true, signal });
    process.stderr.write(prompt);
    return new Promise<string | undefined>((resolve) => {
      terminal.on("SIGINT", () => [terminal.close(), interrupt()]).on("error", hangUp);
      terminal.once("line", resolve).once("close", () => resolve(undefined));
    }).finally(() => {
      terminal.close();
      process.stderr.write("\n");
    });
  });
}

/** Lends a prompt the controlling terminal, or stdin if there is none, with what was typed ahead thrown away. */
async function withKeyboard<T>(read: (keyboard: ReadStream) => Promise<T>): Promise<T> {
  const controlling = openControlling();
  const own = controlling === undefined ? undefined : new ReadStream(controlling).on("error", hangUp);
  const keyboard = own ?? process.stdin;
  try {
    const discard = (keys: Buffer) => keys.includes(3) && interrupt();
    keyboard.setRawMode(true).on("data", discard).resume();
    await pause(TYPEAHEAD_MS);
    keyboard.off("data", discard).pause().setRawMode(false);
    return await read(keyboard);
  } finally {
    own?.destroy();
  }
}

function openControlling(): number | undefined {
  try {
    return openSync("/dev/tty", "r");
  } catch {
    // A process that cron or a service started has none.
    return undefined;
  }
}

/** In raw mode, Ctrl-C is a key and not a signal. */
function interrupt(): void {
  process.kill(process.pid, "SIGINT");
}

/** A prompt that is open learns that its terminal has closed before the signal comes. */
function hangUp(): void {
  process.kill(process.pid, "SIGHUP");
}
