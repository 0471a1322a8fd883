import { ListChecks, MessageCircleQuestion } from "lucide-react";
import { useState } from "react";
import type { PlanCard, QuestionCard } from "../../protocol/cards.ts";
import { Markdown } from "../markdown/markdown.tsx";
import { Button } from "../ui/button.tsx";
import { CardFrame, NoteRow } from "./card-frame.tsx";
import type { Answering } from "./use-answer.ts";

export function Question({ card, answering }: { card: QuestionCard; answering: Answering }) {
  const { busy, error, send } = answering;
  const [own, setOwn] = useState("");
  const label = card.options.length > 0 ? "Something else" : "Your answer";
  return (
    <CardFrame label="Question" icon={MessageCircleQuestion} title={card.question} error={error}>
      <div className="space-y-1.5 empty:hidden">
        {card.options.map(({ label, description, recommended }) => (
          <button
            key={label}
            type="button"
            disabled={busy}
            className="wrap-anywhere block w-full rounded-md border px-3 py-2 text-left text-[13px] hover:bg-wash"
            onClick={() => send({ answer: "reply", note: label })}
          >
            <span className="font-medium">{label}</span>
            {recommended && (
              <span className="ml-2 rounded-full bg-accent/12 px-2 py-0.5 text-accent text-xs">
                Recommended
              </span>
            )}
            {description && <span className="mt-0.5 block text-muted">{description}</span>}
          </button>
        ))}
      </div>
      <NoteRow
        aria-label={label}
        placeholder={label}
        value={own}
        onChange={(event) => setOwn(event.target.value)}
        onEnter={() => send({ answer: "reply", note: own })}
      >
        <Button type="submit" disabled={busy || own.trim() === ""}>
          Answer
        </Button>
        <Button look="quiet" disabled={busy} onClick={() => send({ answer: "dismiss" })}>
          Dismiss
        </Button>
      </NoteRow>
    </CardFrame>
  );
}

export function Plan({ card, answering }: { card: PlanCard; answering: Answering }) {
  const { busy, error, send } = answering;
  const [notes, setNotes] = useState("");
  return (
    <CardFrame label="Plan" icon={ListChecks} title="The agent proposes this plan." error={error}>
      <Markdown text={card.plan} />
      <div className="flex flex-wrap gap-2">
        {card.modes.map((mode, index) => (
          <Button
            key={mode}
            look={index === 0 ? "primary" : "plain"}
            disabled={busy}
            onClick={() => send({ answer: "accept", mode })}
          >
            Carry out in {mode === "edit" ? "Edit" : "Manual"}
          </Button>
        ))}
        {card.modes.length === 0 && (
          <p className="text-muted text-xs">This machine's max_mode is plan, so it can't be carried out.</p>
        )}
      </div>
      <NoteRow
        aria-label="Notes to send it back with"
        placeholder="What should change?"
        value={notes}
        onChange={(event) => setNotes(event.target.value)}
        onEnter={() => send({ answer: "reply", note: notes })}
      >
        <Button type="submit" disabled={busy || notes.trim() === ""}>
          Send back
        </Button>
        <Button look="quiet" disabled={busy} onClick={() => send({ answer: "dismiss" })}>
          Dismiss
        </Button>
      </NoteRow>
    </CardFrame>
  );
}
