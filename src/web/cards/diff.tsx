import { revealText } from "../../client/describe.ts";

const COLOURS: Record<string, string> = { "+": "bg-good/12", "-": "bg-bad/12", "@": "text-muted" };

export function Diff({ text }: { text: string }) {
  const [, heading = "", ...lines] = revealText(text.replaceAll("\r\n", "\n")).trimEnd().split("\n");
  return (
    <div className="rounded-md border bg-panel font-mono text-xs leading-5">
      <p className="wrap-anywhere border-b px-2.5 py-1.5">{heading.replace("+++ ", "")}</p>
      <div className="max-h-96 overflow-y-auto py-1">
        {lines.map((line, number) => (
          <div
            key={number}
            className={`wrap-anywhere whitespace-pre-wrap px-2.5 ${COLOURS[line.charAt(0)] ?? ""}`}
          >
            {line}
          </div>
        ))}
      </div>
    </div>
  );
}
