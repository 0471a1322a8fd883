import { plainText, subjectOf } from "../../client/describe.ts";
import type { TurnEvent } from "../../client/turn-report.ts";
import { showFailure } from "./failure.ts";
import { oneLine, remark } from "./terminal.ts";

/**
 * Shows a turn to a person. A terminal gets the words as they come. A pipe gets the final reply alone, exactly:
 * what has gone into a pipe can't be taken back when a model call is retried.
 */
export class TurnPrinter {
  private readonly live = process.stdout.isTTY;
  private midLine = false;
  private thinking?: string;
  private typed = false;

  show(event: TurnEvent): void {
    switch (event.type) {
      case "token":
        this.write(event.text);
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
      case "tool_start":
        this.typed = event.typed === true;
        if (!this.typed) this.aside(oneLine(`→ ${event.tool} ${subjectOf(event.input)}`, this.width()));
        break;
      case "tool_end":
        if (this.typed) this.write(event.output);
        else if (event.status === "denied") this.aside(`✗ ${event.output}`, "yellow");
        else if (event.status !== "ok")
          this.aside(oneLine(`✗ ${lastLine(event.output)}`, this.width()), "yellow");
        break;
      case "error":
        this.endLine();
        showFailure(event);
        break;
      case "done":
        this.endLine();
        if (!this.live) process.stdout.write(event.text);
        if (event.status === "cancelled") remark("Stopped.", "yellow");
        if (event.status === "interrupted")
          remark("Interrupted: the machine's daemon stopped mid-turn.", "yellow");
        break;
    }
  }

  endLine(): void {
    if (this.midLine) this.write("\n");
  }

  private write(text: string): void {
    const plain = plainText(text);
    if (!this.live || plain === "") return;
    process.stdout.write(plain);
    this.midLine = !plain.endsWith("\n");
  }

  private aside(text: string, style?: "yellow"): void {
    this.endLine();
    remark(text, style);
  }

  private width(): number {
    return process.stderr.columns || 200;
  }
}

function lastLine(text: string): string {
  return text.trimEnd().split("\n").at(-1) ?? "";
}
