import type { ToolCallContent, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { type TurnEvent, TurnReport } from "../../client/turn.ts";
import { COMPACTED, describeAttached, describeRetry, TOOL_ENDINGS } from "../../present/events.ts";
import { plainText } from "../../present/text.ts";
import type { EventOf, SessionEvent } from "../../protocol/events.ts";
import { type Editor, textBlock } from "./editor.ts";
import { changesOf, describeCall, toolCallIdOf, verbatim } from "./tool-calls.ts";

/** Each update replaces a call's content, so of a running command's output only this much of the end is sent. */
const LIVE_OUTPUT_LENGTH = 4_000;

type TurnEventOf<Type> = Extract<TurnEvent, { type: Type }>;

/** Turns a session's events into updates for the editor, the same whether they are happening or being loaded. */
export class UpdateTranslator {
  private readonly queued = new Map<string, EventOf<"message">>();
  private readonly running = new Map<
    string,
    { start: TurnEventOf<"tool_start">; output: string; cards: Set<string> }
  >();
  private turn?: { id: string; report: TurnReport };

  constructor(
    private readonly editor: Editor,
    /** Whether this editor sent the message. If so it shows the message itself, and its prompt's answer has any error. */
    private readonly isOwn: (message: string) => boolean,
    /** The session's directory. Absent: it is on another machine, where the editor can't open files. */
    private readonly directory?: string,
  ) {}

  translate(event: SessionEvent): void {
    if (event.type === "message") this.queued.set(event.id, event);
    if (event.type === "withdrawn") this.queued.delete(event.id);
    if (event.type === "turn" || event.type === "joined") this.showMessage(event.id);
    if (event.type === "turn")
      this.turn = { id: event.id, report: new TurnReport(this.editor.sessionId, event.id) };
    // ACP can't take back text that was sent, so this remark also separates it from the next attempt's.
    if (event.type === "retry") this.editor.remark(describeRetry(event));
    for (const step of this.turn?.report.translate(event) ?? []) this.showStep(step);
  }

  private showMessage(id: string): void {
    const message = this.queued.get(id);
    this.queued.delete(id);
    if (!message) return;
    if (!this.isOwn(id)) {
      const attached = describeAttached({ attachments: message.attachments }).map(({ label }) => label);
      const content = textBlock([message.text, ...attached].join("\n"));
      this.editor.show({ sessionUpdate: "user_message_chunk", messageId: id, content });
    }
    for (const { label, problem } of describeAttached(message))
      if (problem) this.editor.remark(`${label} was left out. ${problem}`);
  }

  private showStep(event: TurnEvent): void {
    const { editor } = this;
    const own = this.isOwn(this.turn?.id ?? "");
    switch (event.type) {
      case "token":
      case "thinking": {
        const sessionUpdate = event.type === "token" ? "agent_message_chunk" : "agent_thought_chunk";
        editor.show({ sessionUpdate, messageId: event.item, content: textBlock(event.text) });
        break;
      }
      case "report":
        editor.show({
          sessionUpdate: "agent_message_chunk",
          messageId: `report-${event.seq}`,
          content: textBlock(event.warning ? `${event.text}\n\n` : event.text),
        });
        break;
      case "tool_start":
        this.running.set(event.id, { start: event, output: "", cards: new Set() });
        editor.show({
          sessionUpdate: "tool_call",
          ...describeCall(event, this.directory),
          status: "in_progress",
        });
        break;
      case "output":
        this.showOutput(event.item, event.text);
        break;
      case "tool_end":
        this.showEnd(event);
        break;
      case "card":
        this.running.get(event.call)?.cards.add(event.id);
        break;
      case "card_end":
        this.showCardEnd(event);
        break;
      case "lowered":
        editor.remark(`This turn runs in ${event.mode} mode. ${event.reason}`);
        break;
      case "compacted":
        editor.remark(COMPACTED, "info");
        break;
      case "error":
        if (!own) editor.remark(event.message, "error");
        break;
    }
  }

  private showOutput(id: string, text: string): void {
    const call = this.running.get(id);
    if (!call) return;
    call.output = (call.output + text).slice(-LIVE_OUTPUT_LENGTH);
    this.update(call.start, { content: [verbatim(plainText(call.output).toWellFormed())] });
  }

  /** Restores the call's title, which a card's request replaced, unless another card still waits. */
  private showCardEnd({ id, command }: TurnEventOf<"card_end">): void {
    const call = [...this.running.values()].find(({ cards }) => cards.has(id));
    call?.cards.delete(id);
    if (!call || call.cards.size > 0) return;
    const input = command === undefined ? call.start.input : { ...Object(call.start.input), command };
    const { title, rawInput } = describeCall({ ...call.start, input }, this.directory);
    this.update(call.start, { title, rawInput, status: "in_progress" });
  }

  private showEnd(end: TurnEventOf<"tool_end">): void {
    const call = this.running.get(end.id);
    this.running.delete(end.id);
    if (!call) return;
    this.update(call.start, { status: end.status === "ok" ? "completed" : "failed", content: resultOf(end) });
  }

  private update(start: TurnEventOf<"tool_start">, change: Omit<ToolCallUpdate, "toolCallId">): void {
    this.editor.show({ sessionUpdate: "tool_call_update", toolCallId: toolCallIdOf(start), ...change });
  }
}

function resultOf({ status, output, diff }: TurnEventOf<"tool_end">): ToolCallContent[] {
  if (status === "ok" && diff !== undefined) return changesOf(diff);
  const text = plainText(status === "ok" ? output : `${TOOL_ENDINGS[status]}: ${output}`);
  return text ? [verbatim(text)] : [];
}
