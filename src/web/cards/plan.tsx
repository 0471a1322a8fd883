import { ListChecks } from "lucide-react";
import { useState } from "react";
import type { PlanCard } from "../../protocol/cards.ts";
import { Markdown } from "../chat/markdown.tsx";
import { Button } from "../ui/button.tsx";
import { CardFrame, NoteRow } from "./card-frame.tsx";
import type { Answering } from "./use-answer.ts";

export function Plan({ card, answering }: { card: PlanCard; answering: Answering }) {
  const { busy, problem, send } = answering;
  const [notes, setNotes] = useState("");
  return (
    <CardFrame label="Plan" icon={ListChecks} title="The agent proposes this plan." problem={problem}>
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
