import { ArrowUp, CircleStop } from "lucide-react";
import { type KeyboardEvent, useState } from "react";
import { messageOf } from "../../protocol/errors.ts";
import { checkMessage, typedCommand } from "../../protocol/messages.ts";
import { Button } from "../ui/button.tsx";
import { Notice } from "../ui/notice.tsx";

/** Safari ends a composition before it reports the Enter that confirmed it, and marks that key so. */
const INPUT_METHOD_KEY = 229;

interface Props {
  hostname: string;
  onSend(text: string): void;
  /** Absent: no turn is running. */
  onStop?(): void;
}

export function Composer({ hostname, onSend, onStop }: Props) {
  const [text, setText] = useState("");
  const [problem, setProblem] = useState<string>();
  const isCommand = typedCommand(text) !== undefined;

  function send() {
    if (text.trim() === "") return;
    try {
      checkMessage(text);
      onSend(text);
      setText("");
    } catch (error) {
      setProblem(messageOf(error));
    }
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.nativeEvent.isComposing || event.keyCode === INPUT_METHOD_KEY) return;
    if (event.key === "Escape") onStop?.();
    if (event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    send();
  }

  return (
    <>
      {problem && <Notice tone="error">{problem}</Notice>}
      {isCommand && (
        <p className="px-1 text-muted text-xs">This runs on {hostname} as you type it, with no model.</p>
      )}
      <div className="flex items-end gap-1.5 rounded-xl border bg-raised p-2 shadow-xs focus-within:border-accent">
        <textarea
          aria-label="Message"
          placeholder={`Message ${hostname}`}
          rows={1}
          // biome-ignore lint/a11y/noAutofocus: writing is what this page is for
          autoFocus
          className={`field-sizing-content max-h-56 min-w-0 flex-1 resize-none self-center px-1.5 py-1 text-base outline-none placeholder:text-muted sm:text-sm ${isCommand ? "font-mono" : ""}`}
          value={text}
          onChange={(event) => {
            setText(event.target.value);
            setProblem(undefined);
          }}
          onKeyDown={onKeyDown}
        />
        {onStop && (
          <Button icon={CircleStop} onClick={onStop}>
            Stop
          </Button>
        )}
        <Button look="primary" icon={ArrowUp} label="Send" disabled={text.trim() === ""} onClick={send} />
      </div>
    </>
  );
}
