import { createInterface } from "node:readline/promises";
import { Writable } from "node:stream";
import { pause } from "../../base/async.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { checkMessage } from "../../protocol/messages.ts";

/** Keys are discarded for this long before a prompt, so that one meant for the last prompt can't answer it. */
const TYPEAHEAD_MS = 300;

/** The prompt, read from stdin if it is `-`. Piped text was not typed, so a leading `!` must not make it a command. */
export async function promptText(given: string): Promise<string> {
  const prompt = given === "-" ? (await readStdin()).replace(/^!/, " !") : given;
  checkMessage(prompt);
  return prompt;
}

/** Stops reading once the text is sure to be refused. */
async function readStdin(): Promise<string> {
  const pieces: Buffer[] = [];
  let bytes = 0;
  for await (const piece of process.stdin) {
    pieces.push(piece);
    bytes += piece.length;
    if (bytes > 2 * LIMITS.messageBytes) break;
  }
  return new TextDecoder().decode(Buffer.concat(pieces));
}

/** Reads a line from the terminal, ignoring what was typed before the prompt. Undefined: the input has ended. */
export async function readLine(
  prompt: string,
  signal: AbortSignal,
  prefilled = "",
): Promise<string | undefined> {
  await discardTypeahead();
  signal.throwIfAborted();
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  terminal.on("SIGINT", interrupt);
  const endOfInput = new Promise<undefined>((resolve) => terminal.once("close", () => resolve(undefined)));
  try {
    const answer = terminal.question(prompt, { signal });
    terminal.write(prefilled);
    return (await Promise.race([answer, endOfInput]))?.trim();
  } finally {
    terminal.close();
  }
}

/** Reads a line that is not shown. */
export async function readSecret(prompt: string, signal?: AbortSignal): Promise<string | undefined> {
  const nowhere = new Writable({ write: (_chunk, _encoding, done) => done() });
  const terminal = createInterface({ input: process.stdin, output: nowhere, terminal: true, signal });
  process.stderr.write(prompt);
  return new Promise<string | undefined>((resolve) => {
    terminal.on("SIGINT", () => [terminal.close(), interrupt()]);
    terminal.once("line", resolve).once("close", () => resolve(undefined));
  }).finally(() => {
    terminal.close();
    process.stderr.write("\n");
  });
}

async function discardTypeahead(): Promise<void> {
  const discard = (keys: Buffer) => keys.includes(3) && interrupt();
  process.stdin.setRawMode(true).on("data", discard).resume();
  await pause(TYPEAHEAD_MS);
  process.stdin.off("data", discard).pause().setRawMode(false);
}

/** In raw mode, Ctrl-C is a key and not a signal. */
function interrupt(): void {
  process.kill(process.pid, "SIGINT");
}
