import type { Connection } from "../../client/connection.ts";
import { withUnlock } from "../../client/passwords.ts";
import { type AskOptions, ask, type TurnEvent } from "../../client/turn.ts";
import { formGroups } from "../../fleet/grouping.ts";
import { COMPACTED, CONFINEMENT_LABELS, describeSettings } from "../../present/events.ts";
import { formatGroups } from "../../present/node/groups.ts";
import { plainText } from "../../present/text.ts";
import { describeToolCall, wordsFor } from "../../present/tool-calls.ts";
import type { CardEnd } from "../../protocol/cards.ts";
import type { Target } from "../../protocol/fleet.ts";
import { hasTerminal } from "../process/input.ts";
import { interruption } from "../process/lifetime.ts";
import { oneLine, printJson, remark, showFailure } from "../process/output.ts";
import type { CardPrompter } from "./card-prompter.ts";

/** Runs one turn at this terminal, and sets the exit code by how it ends. */
export async function runTurn(
  { connection, machine }: { connection: Connection; machine: Target },
  prompter: CardPrompter,
  { json, ...turn }: AskOptions & { json?: boolean },
): Promise<void> {
  const printer = new TurnPrinter();
  const cards = new Map<string, (end: CardEnd) => void>();
  let typedCall: string | undefined;
  function onEvent(event: TurnEvent): void {
    if (!json) printer.show(event);
    else if (event.type !== "output") printJson(event);
    if (event.type === "card") cards.set(event.id, prompter.show(machine, event.session, event));
    if (event.type === "card_end") cards.get(event.id)?.(event);
    if (event.type === "tool_start" && event.typed) typedCall = event.id;
    if (event.type === "tool_end" && event.id === typedCall && event.status !== "ok") process.exitCode = 1;
    turn.onEvent?.(event);
  }
  const options = { ...turn, onEvent, signal: interruption() };
  try {
    const { status } = await withUnlock(machine, prompter, () => ask(connection, machine, options));
    if (status !== "ok") process.exitCode = 1;
  } finally {
    printer.endLine();
    prompter.close();
  }
}

/**
 * Shows a turn to a person. A terminal gets the words as they come. A pipe gets the final reply alone, exactly:
 * what has gone into a pipe can't be taken back when a model call is retried.
 */
class TurnPrinter {
  private readonly live = process.stdout.isTTY;
  private midLine = false;
  private thinking?: string;
  private typed = false;
  private streamed = "";
  private ran = true;
  private nestedLine = "";
  /** The calls whose live output is another machine's work. */
  private readonly watched = new Set<string>();
  private readonly callsOfCards = new Map<string, string>();
  /** Remarks that would break into a prompt wait until its card has ended. */
  private readonly held: [text: string, style?: "yellow"][] = [];
  private readonly subjects = new Map<string, string>();

  show(event: TurnEvent): void {
    switch (event.type) {
      case "token":
        this.write(event.text);
        break;
      case "report":
        if (event.warning) this.aside(event.text, "yellow");
        else this.write(event.text);
        break;
      case "compacted":
        this.aside(COMPACTED);
        break;
      case "thinking":
        if (this.live && this.thinking !== event.item) this.aside("Thinking…");
        this.thinking = event.item;
        break;
      case "retry":
        this.aside(
          `${event.message} Starting this reply again in ${Math.ceil(event.delay_ms / 1000)} s.`,
          "yellow",
        );
        break;
      case "lowered":
        this.aside(`This turn runs in ${event.mode} mode, not ${event.from}: ${event.reason}`, "yellow");
        break;
      case "settings":
        this.aside(describeSettings(event));
        break;
      case "tool_start":
        this.typed = event.typed === true;
        if (["ask_agent_stream", "ask_agents", "connect"].includes(event.tool)) this.watched.add(event.id);
        this.subjects.set(event.id, wordsFor(event).subject);
        if (!this.typed)
          this.aside(oneLine(`→ ${describeToolCall({ ...event, status: "running" })}`, this.width()));
        break;
      case "card":
        this.callsOfCards.set(event.id, event.call);
        break;
      case "card_end":
        if (event.command) this.subjects.set(this.callsOfCards.get(event.id) ?? "", event.command);
        this.callsOfCards.delete(event.id);
        if (this.callsOfCards.size === 0)
          for (const [text, style] of this.held.splice(0)) this.aside(text, style);
        break;
      case "output":
        if (this.watched.has(event.item)) this.showNested(event.text);
        if (!this.typed) break;
        this.write(event.text);
        this.streamed += event.text;
        break;
      case "tool_end":
        this.endTool(event);
        break;
      case "error":
        this.endLine();
        showFailure(event);
        break;
      case "done":
        this.endLine();
        if (!this.live && this.ran) process.stdout.write(event.text);
        if (event.status === "cancelled") remark("Stopped.", "yellow");
        if (event.status === "interrupted")
          remark("Interrupted: the machine's daemon stopped mid-turn.", "yellow");
        break;
    }
  }

  endLine(): void {
    if (this.midLine) this.write("\n");
  }

  private endTool(event: Extract<TurnEvent, { type: "tool_end" }>): void {
    const { id, status, output, confinement, results } = event;
    if (this.nestedLine) this.showNested("\n");
    if (results)
      this.showNested(
        `${plainText(formatGroups(formGroups(results), process.stderr, "--json gives each machine's own words."))}\n`,
      );
    if (this.typed) this.ran = status !== "denied";
    if (status === "denied") this.aside(`✗ ${output}`, "yellow");
    else if (this.typed)
      this.write(
        output.startsWith(this.streamed) ? output.slice(this.streamed.length) : `${lastLine(output)}\n`,
      );
    else if (status !== "ok") this.aside(oneLine(`✗ ${lastLine(output)}`, this.width()), "yellow");
    if (confinement && !(this.typed && confinement === "none")) {
      this.aside(oneLine(`· ran ${CONFINEMENT_LABELS[confinement]}: ${this.subjects.get(id)}`, this.width()));
    }
  }

  private showNested(text: string): void {
    const lines = (this.nestedLine + text).split("\n");
    this.nestedLine = lines.pop() ?? "";
    for (const line of lines) this.aside(`│ ${line}`);
  }

  private write(text: string): void {
    const plain = plainText(text);
    if (!this.live || plain === "") return;
    process.stdout.write(plain);
    this.midLine = !plain.endsWith("\n");
  }

  private aside(text: string, style?: "yellow"): void {
    this.endLine();
    if (this.callsOfCards.size > 0 && hasTerminal()) this.held.push([text, style]);
    else remark(text, style);
  }

  private width(): number {
    return process.stderr.columns || 200;
  }
}

function lastLine(text: string): string {
  return text.trimEnd().split("\n").at(-1) ?? "";
}
