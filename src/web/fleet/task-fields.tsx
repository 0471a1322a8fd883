import type { KeyboardEvent } from "react";
import { SegmentedControl } from "../ui/controls.tsx";
import { Field, INPUT } from "../ui/form.tsx";
import { Checked } from "./checked.tsx";
import type { TaskDraft } from "./draft.ts";

const KINDS = { ask: "Ask a question", run: "Run a command" };

export const TEXTAREA = `${INPUT} field-sizing-content block h-auto! max-h-56 min-h-16 resize-none py-2`;

interface Props {
  draft: TaskDraft;
  problems?: { text?: string; choices?: string };
  /** The placeholder of a command. */
  example?: string;
  onChange(part: Partial<TaskDraft>): void;
}

/** Presses the form's button, which unlike `requestSubmit` observes its pause. */
function submitOnCtrlEnter({
  key,
  ctrlKey,
  metaKey,
  repeat,
  currentTarget,
}: KeyboardEvent<HTMLTextAreaElement>) {
  if (key === "Enter" && (ctrlKey || metaKey) && !repeat)
    currentTarget.form?.querySelector<HTMLElement>("[type=submit]")?.click();
}

/** A question with its choices, or a command. */
export function TaskFields({
  draft: { kind, text, choices },
  problems,
  example = "uptime",
  onChange,
}: Props) {
  return (
    <>
      <SegmentedControl
        label="What to do"
        options={KINDS}
        value={kind}
        onChange={(kind) => onChange({ kind })}
      />
      <Checked problem={problems?.text}>
        {(marks) => (
          <textarea
            aria-label={kind === "ask" ? "Question" : "Command"}
            placeholder={kind === "ask" ? "Is anything short of disk?" : example}
            spellCheck={kind === "ask"}
            autoCapitalize="off"
            className={`${TEXTAREA} ${kind === "run" ? "font-mono" : ""}`}
            value={text}
            onChange={({ target }) => onChange({ text: target.value })}
            onKeyDown={submitOnCtrlEnter}
            {...marks}
          />
        )}
      </Checked>
      {kind === "ask" && (
        <Checked problem={problems?.choices}>
          {(marks) => (
            <Field
              label="Choices"
              hint="Optional. Each agent then answers with one of these, and the machines are grouped by it."
              placeholder="yes, no, not sure"
              value={choices}
              onChange={({ target }) => onChange({ choices: target.value })}
              {...marks}
            />
          )}
        </Checked>
      )}
    </>
  );
}
