import { ChevronRight } from "lucide-react";
import { memo, useDeferredValue } from "react";
import { CopyButton } from "../ui/copy-button.tsx";
import { Markdown } from "./markdown.tsx";

/** The agent's own words: a reply, or its folded reasoning. */
export const Prose = memo(function Prose(props: {
  kind: "text" | "thinking";
  text: string;
  finished: boolean;
}) {
  // When pieces come faster than they can be drawn, some states are skipped and typing stays quick.
  const text = useDeferredValue(props.text);
  if (props.kind === "thinking")
    return <Folded title={props.finished ? "Reasoning" : "Thinking…"} text={text} />;
  if (text.trim() === "") return null;
  return (
    <article aria-label="Reply" className="group relative py-1 pr-8">
      <Markdown text={text} growing={!props.finished} />
      {props.finished && (
        <div className="absolute top-0 right-0 rounded-md bg-page opacity-0 focus-within:opacity-100 group-hover:opacity-100">
          <CopyButton text={props.text} label="Copy the reply" />
        </div>
      )}
    </article>
  );
});

export function Folded({ title, text }: { title: string; text: string }) {
  return (
    <details className="group text-[13px] text-muted">
      <summary className="flex w-fit list-none items-center gap-1 rounded">
        <ChevronRight className="size-3.5 shrink-0 transition-transform group-open:rotate-90" />
        {title}
      </summary>
      <p className="wrap-anywhere mt-1.5 ml-1.5 whitespace-pre-wrap border-l pl-3 leading-relaxed">{text}</p>
    </details>
  );
}
