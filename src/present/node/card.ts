import type { ApprovalCard, Card } from "../../protocol/cards.ts";
import { cardHeading, describeRequest, describeStakes, plainLabel, SUDO_STAKES } from "../cards.ts";
import { plainText, revealCommand, revealText } from "../text.ts";
import { paint } from "./paint.ts";

/** A whole card, as text for this stream, and for a reader who is or is not an `approver`. */
export function formatCard(card: Card, name: string, stream: NodeJS.WriteStream, approver: boolean): string {
  if (card.kind === "relayed") return formatCard(card.card, card.machine.hostname, stream, approver);
  const heading = paint("bold", plainText(cardHeading(card, name)), stream);
  if (card.kind === "password") return heading;
  if (card.kind === "sudo")
    return `${heading}\n$ ${revealCommand(card.command)}\n${paint("dim", SUDO_STAKES, stream)}`;
  if (card.kind === "plan") return `${heading}\n${plainText(card.plan).trimEnd()}`;
  if (card.kind === "question") {
    const options = card.options.map((option, index) =>
      plainText(
        `  ${index + 1}. ${plainLabel(option)}${option.description ? `: ${option.description}` : ""}`,
      ),
    );
    return [heading, ...options].join("\n");
  }
  const body = formatRequest(card, stream);
  const lines = body.split("\n").length;
  // The top of a long request may have scrolled away by the time that the person answers.
  const length = lines > 10 ? `That was ${lines} lines. ` : "";
  const stakes = paint("yellow", length + describeStakes(card, approver), stream);
  return [heading, body, plainText(stakes) && stakes].filter(Boolean).join("\n");
}

function formatRequest(card: ApprovalCard, stream: NodeJS.WriteStream): string {
  if (card.command !== undefined) return `$ ${revealCommand(card.command)}`;
  return card.diff === undefined ? describeRequest(card) : formatDiff(card.diff, stream);
}

export function formatDiff(diff: string, stream: NodeJS.WriteStream): string {
  return revealText(diff.replaceAll("\r\n", "\n").trimEnd()).replace(/^[+@-].*/gm, (line) =>
    paint(line.startsWith("+") ? "green" : line.startsWith("-") ? "red" : "dim", line, stream),
  );
}
