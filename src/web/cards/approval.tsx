import { Pencil, ShieldQuestion } from "lucide-react";
import { useState } from "react";
import { answerOf, cardChoices, describeRequest, describeStakes } from "../../present/cards.ts";
import { revealCommand, revealText } from "../../present/text.ts";
import type { ApprovalCard } from "../../protocol/cards.ts";
import { Button } from "../ui/button.tsx";
import { WorkButton } from "../ui/work-button.tsx";
import { type Answering, CardFrame, ChoiceButtons, CODE, NoteForm } from "./card-frame.tsx";

interface Props {
  answering: Answering;
  card: ApprovalCard;
  /** The viewer is one of the machine's approvers. */
  approver: boolean;
  /** It comes from another person's chat. */
  foreign?: boolean;
}

export function Approval({ card, answering, approver, foreign }: Props) {
  const { busy, error, send } = answering;
  const [edited, setEdited] = useState<string>();
  const [note, setNote] = useState("");
  // The agent hears a note only with a denial, and "yes, but not in /srv" must not become a plain yes.
  const hasNote = note.trim() !== "";
  const allowing = { ...answering, busy: busy || hasNote };
  const choices = cardChoices(card, approver);
  const allows = choices.filter(({ answer, input }) => answer.answer !== "deny" && !input);
  const edit = choices.find(({ id }) => id === "edit");
  const stakes = describeStakes(card, approver);
  const title = foreign ? `${card.caller.name} asks. ${card.reason}` : card.reason;

  return (
    <CardFrame label="Approval" icon={ShieldQuestion} title={title} error={error}>
      {edited === undefined ? (
        <Request card={card} />
      ) : (
        <textarea
          aria-label="Command"
          // biome-ignore lint/a11y/noAutofocus: it takes the place of the button that had the focus
          autoFocus
          spellCheck={false}
          className={`${CODE} field-sizing-content block resize-none`}
          value={edited}
          onChange={(event) => setEdited(event.target.value)}
        />
      )}
      {stakes && <p className="whitespace-pre-line text-muted text-xs">{stakes}</p>}
      <div className="flex flex-wrap gap-2">
        {edited === undefined && <ChoiceButtons choices={allows} answering={allowing} />}
        {edit && edited === undefined && (
          <Button icon={Pencil} label={edit.label} onClick={() => setEdited(edit.input?.prefilled)} />
        )}
        {edit && edited !== undefined && (
          <WorkButton look="primary" disabled={allowing.busy} onClick={() => send(answerOf(edit, edited))}>
            {edit.input?.submit}
          </WorkButton>
        )}
        {edited !== undefined && <Button onClick={() => setEdited(undefined)}>Cancel</Button>}
        <div className="min-w-60 flex-1">
          <NoteForm card={card} answering={answering} note={note} onChange={setNote} />
        </div>
      </div>
      {hasNote && allows.length > 0 && (
        <p className="text-muted text-xs">A note goes only with Deny. Clear it to allow.</p>
      )}
    </CardFrame>
  );
}

function Request({ card }: { card: ApprovalCard }) {
  const { command, diff } = card;
  if (!diff)
    return (
      <pre className={CODE}>{command === undefined ? describeRequest(card) : revealCommand(command)}</pre>
    );
  const [, heading = ""] = revealText(diff).split("\n", 2);
  return (
    <div className="rounded-md border bg-panel">
      <p className="wrap-anywhere border-b px-2.5 py-1.5 font-mono text-xs leading-5">
        {heading.replace("+++ ", "")}
      </p>
      <DiffLines text={diff} />
    </div>
  );
}

const LINE_COLOURS: Record<string, string> = { "+": "bg-good/12", "-": "bg-bad/12", "@": "text-muted" };

/** A unified diff without the two lines that name its file. */
export function DiffLines({ text }: { text: string }) {
  const lines = revealText(text.replaceAll("\r\n", "\n")).trimEnd().split("\n").slice(2);
  return (
    <div className="max-h-96 overflow-y-auto py-1 font-mono text-xs leading-5">
      {lines.map((line, number) => (
        <div
          key={number}
          className={`wrap-anywhere whitespace-pre-wrap px-2.5 ${LINE_COLOURS[line.charAt(0)] ?? ""}`}
        >
          {line}
        </div>
      ))}
    </div>
  );
}
