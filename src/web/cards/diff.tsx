import { revealText } from "../../present/text.ts";

const COLOURS: Record<string, string> = { "+": "bg-good/12", "-": "bg-bad/12", "@": "text-muted" };

export function Diff({ text }: { text: string }) {
  const [, heading = ""] = revealText(text).split("\n", 2);
  return (
    <div className="rounded-md border bg-panel">
      <p className="wrap-anywhere border-b px-2.5 py-1.5 font-mono text-xs leading-5">
        {heading.replace("+++ ", "")}
      </p>
      <DiffLines text={text} />
    </div>
  );
}

/** A unified diff without the two lines that name its file. */
export function DiffLines({ text }: { text: string }) {
  const lines = revealText(text.replaceAll("\r\n", "\n")).trimEnd().split("\n").slice(2);
  return (
    <div className="max-h-96 overflow-y-auto py-1 font-mono text-xs leading-5">
      {lines.map((line, number) => (
        <div
          key={number}
          className={`wrap-anywhere whitespace-pre-wrap px-2.5 ${COLOURS[line.charAt(0)] ?? ""}`}
        >
          {line}
        </div>
      ))}
    </div>
  );
}
