import { ListChecks, MessageCircleQuestion } from "lucide-react";
import { cardChoices } from "../../present/cards.ts";
import type { PlanCard, QuestionCard } from "../../protocol/cards.ts";
import { Markdown } from "../markdown/markdown.tsx";
import { type Answering, CardFrame, ChoiceButtons, NoteForm } from "./card-frame.tsx";

export function Question({ card, answering }: { card: QuestionCard; answering: Answering }) {
  const { busy, error, send } = answering;
  const options = cardChoices(card).filter(({ answer, input }) => answer.answer === "reply" && !input);
  return (
    <CardFrame label="Question" icon={MessageCircleQuestion} title={card.question} error={error}>
      <div className="space-y-1.5 empty:hidden">
        {options.map(({ id, label, description, recommended, answer }) => (
          <button
            key={id}
            type="button"
            disabled={busy}
            className="wrap-anywhere block w-full rounded-md border px-3 py-2 text-left text-[13px] enabled:hover:bg-wash disabled:opacity-45"
            onClick={() => send(answer)}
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
      <NoteForm card={card} answering={answering} />
    </CardFrame>
  );
}

export function Plan({ card, answering }: { card: PlanCard; answering: Answering }) {
  const accepts = cardChoices(card).filter(({ answer }) => answer.answer === "accept");
  return (
    <CardFrame label="Plan" icon={ListChecks} title="The agent proposes this plan." error={answering.error}>
      <Markdown text={card.plan} />
      <div className="flex flex-wrap gap-2">
        <ChoiceButtons choices={accepts} answering={answering} />
        {card.modes.length === 0 && (
          <p className="text-muted text-xs">This machine's max_mode is plan, so it can't be carried out.</p>
        )}
      </div>
      <NoteForm card={card} answering={answering} />
    </CardFrame>
  );
}
