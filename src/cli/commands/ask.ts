import { ask as askMachine, reachMachine } from "../../client/ask.ts";
import type { TurnEvent } from "../../client/turn-report.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { checkMessage } from "../../protocol/messages.ts";
import type { Mode } from "../../protocol/modes.ts";
import { CardPrompts } from "../card-prompts.ts";
import { type WindowOptions, withHub } from "../hub-access.ts";
import { failingAsJson } from "../output/failure.ts";
import { printJson, remark } from "../output/terminal.ts";
import { TurnPrinter } from "../output/turn-printer.ts";
import { fullSessionId, shortSessionId } from "../session-ids.ts";

interface AskOptions extends WindowOptions {
  session?: string;
  mode?: Mode;
  timeout?: number;
}

export function ask(name: string, words: string[], options: AskOptions): Promise<void> {
  return failingAsJson(options.json, async () => {
    const prompt = words.join(" ") === "-" ? await readStdin() : words.join(" ");
    checkMessage(prompt);
    await withHub(options, async (hub) => {
      const machine = await reachMachine(hub, name);
      const session = options.session && fullSessionId(options.session, machine.id);
      const printer = new TurnPrinter();
      const cards = new CardPrompts(hub, machine.hostname);
      let typedCall: string | undefined;

      const onEvent = (event: TurnEvent) => {
        if (!options.json) printer.show(event);
        else if (event.type !== "output") printJson(event);
        cards.follow(event);
        if (event.type === "tool_start" && event.typed) typedCall = event.id;
        if (event.type === "tool_end" && event.id === typedCall && event.status !== "ok")
          process.exitCode = 1;
        if (event.type === "done" && process.stdout.isTTY && !options.json && !session) {
          remark(`To go on: farhand ask ${machine.hostname} --session ${shortSessionId(event.session)} …`);
        }
      };
      const { mode, timeout } = options;
      const question = { prompt, session, mode, timeout, signal: interruption(), onEvent };
      const { status } = await askMachine(hub, machine, question).finally(() => {
        printer.endLine();
        cards.close();
      });
      if (status !== "ok") process.exitCode = 1;
    });
  });
}

/** The first Ctrl-C stops the turn on the machine. A second leaves without waiting for that. */
function interruption(): AbortSignal {
  const stop = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"]) process.once(name, () => stop.abort());
  return stop.signal;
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
