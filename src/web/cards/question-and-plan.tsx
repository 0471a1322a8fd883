import { ListChecks, MessageCircleQuestion } from "lucide-react";
import { useState } from "react";
import { type CardChoice, cardChoices } from "../../present/cards.ts";
import type { PlanCard, QuestionCard } from "../../protocol/cards.ts";
import { Markdown } from "../markdown/markdown.tsx";
import { useWorkButton } from "../ui/work-button.tsx";
import { type Answering, CardFrame, ChoiceButtons, NoteForm } from "./card-frame.tsx";

export function Question({ card, answering }: { card: QuestionCard; answering: Answering }) {
  const { busy, error, send } = answering;
  const [note, setNote] = useState("");
  const options = cardChoices(card).filter(({ answer, input }) => answer.answer === "reply" && !input);
  // Words that were typed go along with the option that is picked.
  const pick = ({ answer, label }: CardChoice) => send({ ...answer, note: `${label}\n${note}`.trim() });
  return (
    <CardFrame label="Question" icon={MessageCircleQuestion} title={card.question} error={error}>
      <div className="space-y-1.5 empty:hidden">
        {options.map((option) => (
          <Option key={option.id} option={option} disabled={busy} onClick={() => pick(option)} />
        ))}
      </div>
      <NoteForm card={card} answering={answering} note={note} onChange={setNote} />
    </CardFrame>
  );
}

function Option({ option, ...button }: { option: CardChoice; disabled: boolean; onClick(): void }) {
  const { label, description, recommended } = option;
  return (
    <button
      type="button"
      className="wrap-anywhere block w-full rounded-md border px-3 py-2 text-left text-[13px] enabled:hover:bg-wash disabled:opacity-45 aria-disabled:opacity-45"
      {...button}
      {...useWorkButton()}
    >
      <span className="font-medium">{label}</span>
      {recommended && (
        <span className="ml-2 rounded-full bg-accent/12 px-2 py-0.5 text-accent text-xs">Recommended</span>
      )}
      {description && <span className="mt-0.5 block text-muted">{description}</span>}
    </button>
  );
}

export function Plan({ card, answering }: { card: PlanCard; answering: Answering }) {
  const [note, setNote] = useState("");
  const accepts = cardChoices(card).filter(({ answer }) => answer.answer === "accept");
  return (
    <CardFrame label="Plan" icon={ListChecks} title="The agent proposes this plan." error={answering.error}>
      <Markdown text={card.plan} />
      <div className="flex flex-wrap gap-2">
        <ChoiceButtons choices={accepts} answering={answering} note={note} />
        {card.modes.length === 0 && (
          <p className="text-muted text-xs">This machine's max_mode is plan, so it can't be carried out.</p>
        )}
      </div>
      <NoteForm
        card={card}
        answering={answering}
        note={note}
        onChange={setNote}
        prompt="Notes to send it back with, or to carry it out with"
      />
    </CardFrame>
  );
}
