import { describeEnd } from "../../present/cards.ts";
import { COMPACTED, CONFINEMENT_LABELS, describeAttached, describeSettings } from "../../present/events.ts";
import { paint } from "../../present/node/paint.ts";
import { plainText, revealText } from "../../present/text.ts";
import { describeToolCall } from "../../present/tool-calls.ts";
import type { Item, Transcript } from "../../protocol/transcript.ts";
import { print } from "../process/output.ts";

export function printTranscript({ items, drafts, queue, turn }: Transcript): void {
  const blocks = [
    ...items.map(describeItem),
    ...drafts.map(({ text }) => plainText(text)),
    turn && paint("dim", "Still running."),
    ...queue.map(({ text }) => paint("dim", `Queued: ${plainText(text)}`)),
  ];
  print(blocks.flatMap((block) => (block ? block.trimEnd() : [])).join("\n\n"));
}

function describeItem(item: Item): string | undefined {
  switch (item.type) {
    case "message": {
      const withdrawn = item.withdrawn
        ? paint("yellow", `\nNot run: ${plainText(item.withdrawn.message)}`)
        : "";
      const attached = describeAttached(item).map(
        ({ label, problem }) => `\n  + ${label}${problem ? `: ${problem}` : ""}`,
      );
      return `${paint("bold", `${plainText(item.author.name)}:`)} ${plainText(item.text + attached.join(""))}${withdrawn}`;
    }
    case "text":
      return plainText(item.text);
    case "tool": {
      const heading = revealText(`→ ${describeToolCall(item)}`);
      const output = plainText(item.output).trimEnd().replace(/^/gm, "  ");
      return `${paint("cyan", heading)} (${item.status}${item.confinement ? `, ${CONFINEMENT_LABELS[item.confinement]}` : ""})\n${paint("dim", output)}`;
    }
    case "card":
      return paint(
        "yellow",
        plainText(item.end ? describeEnd(item.kind, item.end) : `The ${item.kind} ${item.id} is waiting.`),
      );
    case "settings":
      return paint("dim", plainText(describeSettings(item)));
    case "report":
      return plainText(item.text);
    case "compacted":
      return paint("dim", COMPACTED);
    case "retry":
      return paint("yellow", `Retried: ${plainText(item.message)}`);
    case "error":
      return paint("red", `error (${item.kind}): ${plainText(item.message)}`);
    case "done":
      return item.status === "ok" || item.status === "error"
        ? undefined
        : paint("yellow", `The turn was ${item.status}.`);
    case "thinking":
      return undefined;
  }
}
