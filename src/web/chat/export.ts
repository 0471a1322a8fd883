import { describeCardEnd } from "../../present/cards.ts";
import { describeAttached } from "../../present/events.ts";
import { fenced } from "../../present/text.ts";
import { describeToolCall } from "../../present/tool-calls.ts";
import type { Item, Transcript } from "../../protocol/transcript.ts";

/** Saves a chat as a Markdown file. */
export function exportChat({ title, session, items }: Transcript, hostname: string): void {
  const blocks = [
    `# ${title}`,
    `On ${hostname}, in ${session?.directory}`,
    ...items.flatMap((item) => blockFor(item) ?? []),
  ];
  const href = URL.createObjectURL(new Blob([`${blocks.join("\n\n")}\n`], { type: "text/markdown" }));
  const name = title.replace(/[^\p{L}\p{N}]+/gu, "-").replace(/^-|-$/g, "") || "chat";
  Object.assign(document.createElement("a"), { href, download: `${name}.md` }).click();
  URL.revokeObjectURL(href);
}

function blockFor(item: Item): string | undefined {
  switch (item.type) {
    case "message": {
      const lines = [...item.text.split("\n"), ...describeAttached(item).map(({ label }) => `+ ${label}`)];
      return `## ${item.author.name}, ${new Date(item.at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" })}${item.withdrawn ? " (not run)" : ""}\n\n${lines.map((line) => `> ${line}`).join("\n")}`;
    }
    case "text":
      return item.text;
    case "tool":
      return fenced(`${describeToolCall(item)} (${item.status})\n${item.diff ?? item.output}`.trimEnd());
    case "card":
      return [item.kind === "plan" && item.plan, item.end && describeCardEnd(item, item.end)]
        .filter(Boolean)
        .join("\n\n");
    case "report":
      return fenced(item.text.trimEnd());
    case "error":
      return `Error: ${item.message}`;
    case "done":
      return item.status === "ok" || item.status === "error" ? undefined : `The turn was ${item.status}.`;
    default:
      return undefined;
  }
}
