import { Pencil, ShieldQuestion } from "lucide-react";
import { useState } from "react";
import { describeStakes } from "../../present/events.ts";
import { revealCommand, revealText } from "../../present/text.ts";
import { type ApprovalCard, needsApprover } from "../../protocol/cards.ts";
import { Button } from "../ui/button.tsx";
import { CardFrame, NoteRow } from "./card-frame.tsx";
import type { Answering } from "./use-answer.ts";

const CODE =
  "wrap-anywhere w-full whitespace-pre-wrap rounded-md border bg-panel p-2.5 font-mono text-xs leading-5";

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
  const [note, setNote] = useState("");
  const [edited, setEdited] = useState<string>();
  const mayAllow = approver || !needsApprover(card);
  const stakes = describeStakes(card);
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
        {mayAllow && edited === undefined && (
          <>
            <Button look="primary" disabled={busy} onClick={() => send({ answer: "allow" })}>
              Allow
            </Button>
            <Button disabled={busy} onClick={() => send({ answer: "always" })}>
              Always in this chat
            </Button>
            {card.command !== undefined && (
              <Button
                icon={Pencil}
                label="Edit the command"
                onClick={() => setEdited(revealText(card.command ?? ""))}
              />
            )}
          </>
        )}
        {edited !== undefined && (
          <Button look="primary" disabled={busy} onClick={() => send({ answer: "allow", command: edited })}>
            Run this instead
          </Button>
        )}
        {edited !== undefined && <Button onClick={() => setEdited(undefined)}>Cancel</Button>}
        <div className="min-w-60 flex-1">
          <NoteRow
            aria-label="Note to send with a denial"
            placeholder="If you deny, say why"
            value={note}
            onChange={(event) => setNote(event.target.value)}
            onEnter={() => send({ answer: "deny", note })}
          >
            <Button type="submit" disabled={busy}>
              Deny
            </Button>
          </NoteRow>
        </div>
      </div>
    </CardFrame>
  );
}

function Request({ card: { tool, command, path, target, diff, input } }: { card: ApprovalCard }) {
  if (diff) return <Diff text={diff} />;
  if (command !== undefined) return <pre className={CODE}>{revealCommand(command)}</pre>;
  return (
    <pre className={CODE}>
      {revealText(`${tool} ${path ?? target}${input ? `\n${JSON.stringify(input, null, 2)}` : ""}`)}
    </pre>
  );
}

const LINE_COLOURS: Record<string, string> = { "+": "bg-good/12", "-": "bg-bad/12", "@": "text-muted" };

function Diff({ text }: { text: string }) {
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
          className={`wrap-anywhere whitespace-pre-wrap px-2.5 ${LINE_COLOURS[line.charAt(0)] ?? ""}`}
        >
          {line}
        </div>
      ))}
    </div>
  );
}
