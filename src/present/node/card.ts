import type { ApprovalCard, Card } from "../../protocol/cards.ts";
import { describeStakes } from "../events.ts";
import { plainText, revealCommand, revealText } from "../text.ts";
import { paint } from "./paint.ts";

/** A whole card, as text for this stream. */
export function formatCard(card: Card, hostname: string, stream: NodeJS.WriteStream): string {
  const heading = (text: string) => paint("bold", plainText(text), stream);
  if (card.kind === "relayed") return formatCard(card.card, card.machine.hostname, stream);
  if (card.kind === "password") return heading(`${card.machine.hostname} needs its password.`);
  if (card.kind === "plan")
    return `${heading(`${hostname} proposes a plan.`)}\n${plainText(card.plan).trimEnd()}`;
  if (card.kind === "question") {
    const options = card.options.map(({ label, description, recommended }, index) =>
      plainText(
        `  ${index + 1}. ${label}${recommended ? " (recommended)" : ""}${description ? `: ${description}` : ""}`,
      ),
    );
    return [heading(`${hostname} asks: ${card.question}`), ...options].join("\n");
  }
  const body = formatRequest(card, stream);
  const lines = body.split("\n").length;
  // The top of a long one may have scrolled away by the time that the person answers.
  const length = lines > 10 ? `That was ${lines} lines. ` : "";
  const stakes = paint("yellow", length + describeStakes(card), stream);
  return [
    heading(`On ${hostname}, for ${card.caller.name}. ${card.reason}`),
    body,
    plainText(stakes) && stakes,
  ]
    .filter(Boolean)
    .join("\n");
}

function formatRequest(
  { tool, command, path, target, diff, input }: ApprovalCard,
  stream: NodeJS.WriteStream,
): string {
  if (command !== undefined) return `$ ${revealCommand(command)}`;
  if (diff === undefined)
    return revealText(`${tool} ${path ?? target}${input ? `\n${JSON.stringify(input, null, 2)}` : ""}`);
  return formatDiff(diff, stream);
}

export function formatDiff(diff: string, stream: NodeJS.WriteStream): string {
  return revealText(diff.replaceAll("\r\n", "\n").trimEnd()).replace(/^[+@-].*/gm, (line) =>
    paint(line.startsWith("+") ? "green" : line.startsWith("-") ? "red" : "dim", line, stream),
  );
}
