import { createInterface } from "node:readline/promises";
import type { Connection } from "../client/connection.ts";
import { deliver } from "../client/deliver.ts";
import { revealText } from "../client/describe.ts";
import type { TurnEvent } from "../client/turn-report.ts";
import { messageOf } from "../protocol/errors.ts";
import { randomId } from "../protocol/ids.ts";
import { oneLine, paint, remark } from "./output/terminal.ts";

type Card = Extract<TurnEvent, { type: "card" }>;

/** Puts a turn's approval cards to the person at the terminal, one at a time. */
export class CardPrompts {
  private readonly open = new Map<string, AbortController>();
  private queue = Promise.resolve();

  constructor(
    private readonly connection: Connection,
    private readonly hostname: string,
  ) {}

  follow(event: TurnEvent): void {
    if (event.type === "card_end") this.open.get(event.id)?.abort();
    if (event.type !== "card") return;
    if (!process.stdin.isTTY || !process.stderr.isTTY) {
      const subject = oneLine(event.command ?? event.path ?? event.tool, 200);
      remark(`Waiting up to ${event.timeout} s for approval in the web app: ${subject}`, "yellow");
      return;
    }
    const settled = new AbortController();
    this.open.set(event.id, settled);
    this.queue = this.queue.then(() =>
      this.put(event, settled.signal).catch((error) => {
        remark(settled.signal.aborted ? "The card was closed." : messageOf(error), "yellow");
      }),
    );
  }

  close(): void {
    for (const card of this.open.values()) card.abort();
  }

  private async put(card: Card, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    remark(`\n${this.hostname} asks. ${card.reason}`, "bold");
    process.stderr.write(`${describeCard(card)}\n`);
    const typed = await readLine("Allow? [y]es, [n]o, or type a note to deny with: ", signal);
    const answer = /^y(es)?$/i.test(typed) ? "allow" : "deny";
    const note = /^(y|yes|n|no|)$/i.test(typed) ? undefined : typed;
    await deliver(this.connection, "card.answer", {
      session: card.session,
      id: randomId(),
      card: card.id,
      answer,
      note,
    });
  }
}

function describeCard({ command, path = "", diff }: Card): string {
  if (command !== undefined) return `$ ${revealText(command)}`;
  return revealText(diff?.replaceAll("\r\n", "\n").trimEnd() ?? path).replace(/^[+-].*/gm, (line) =>
    paint(line.startsWith("+") ? "green" : "red", line, process.stderr),
  );
}

async function readLine(prompt: string, signal: AbortSignal): Promise<string> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  // While readline has the terminal, Ctrl-C is a key and not a signal.
  terminal.on("SIGINT", () => process.kill(process.pid, "SIGINT"));
  const endOfInput = new Promise<string>((resolve) => terminal.once("close", () => resolve("")));
  try {
    return (await Promise.race([terminal.question(prompt, { signal }), endOfInput])).trim();
  } finally {
    terminal.close();
  }
}
