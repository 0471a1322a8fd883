import { Check, ShieldQuestion, X } from "lucide-react";
import { memo, useState } from "react";
import { deliver } from "../../client/deliver.ts";
import { revealText } from "../../client/describe.ts";
import { randomId } from "../../protocol/ids.ts";
import type { CardItem } from "../../protocol/transcript.ts";
import { useServices } from "../live/context.tsx";
import { Button } from "../ui/button.tsx";
import { INPUT } from "../ui/field.tsx";
import { Notice } from "../ui/notice.tsx";
import { useAction } from "../ui/use-action.ts";

const OUTCOMES = {
  allowed: "Allowed",
  denied: "Denied",
  expired: "Nobody answered in time",
  cancelled: "Closed with its turn",
};

export const ApprovalCard = memo(function ApprovalCard({
  session,
  card,
}: {
  session: string;
  card: CardItem;
}) {
  if (!card.end) return <OpenCard session={session} card={card} />;
  const { outcome, by, note } = card.end;
  const Icon = outcome === "allowed" ? Check : X;
  return (
    <p className="wrap-anywhere flex gap-2 px-2.5 text-muted text-xs">
      <Icon className="size-4 shrink-0" />
      {OUTCOMES[outcome]}
      {by && ` by ${by.name}`}
      {note && `: ${note}`}
    </p>
  );
});

/** It stays until the machine's log says that it has ended, so an answer that was lost can't look given. */
function OpenCard({ session, card }: { session: string; card: CardItem }) {
  const { connection } = useServices().hub;
  const [note, setNote] = useState("");
  const { busy, problem, run } = useAction();
  const reply = (answer: "allow" | "deny") =>
    run(() =>
      deliver(connection, "card.answer", {
        session,
        id: randomId(),
        card: card.id,
        answer,
        note: note.trim() || undefined,
      }),
    );

  return (
    <section aria-label="Approval" className="space-y-3 rounded-lg border border-accent/60 bg-raised p-3">
      <h2 className="flex gap-2 font-medium text-[13px]">
        <ShieldQuestion className="mt-0.5 size-4 shrink-0 text-accent" />
        {card.reason}
      </h2>
      {card.diff ? (
        <Diff text={card.diff} />
      ) : (
        <pre className="wrap-anywhere whitespace-pre-wrap rounded-md border bg-panel p-2.5 text-xs leading-5">
          {revealText(card.command ?? `${card.tool} ${card.path}`)}
        </pre>
      )}
      {problem && <Notice tone="error">{problem}</Notice>}
      <div className="flex flex-wrap items-center gap-2">
        <Button look="primary" disabled={busy} onClick={() => reply("allow")}>
          Allow
        </Button>
        <Button disabled={busy} onClick={() => reply("deny")}>
          Deny
        </Button>
        <div className="min-w-44 flex-1">
          <input
            aria-label="Note to send with a denial"
            placeholder="If you deny, say why"
            maxLength={10_000}
            className={`${INPUT} h-8!`}
            value={note}
            onChange={(event) => setNote(event.target.value)}
          />
        </div>
      </div>
    </section>
  );
}

function Diff({ text }: { text: string }) {
  const [, heading = "", ...lines] = revealText(text.replaceAll("\r\n", "\n")).trimEnd().split("\n");
  const colour = (line: string) =>
    ({ "+": "bg-good/12", "-": "bg-bad/12", "@": "text-muted" })[line.charAt(0)] ?? "";
  return (
    <div className="rounded-md border bg-panel font-mono text-xs leading-5">
      <p className="wrap-anywhere border-b px-2.5 py-1.5">{heading.replace("+++ ", "")}</p>
      <div className="max-h-96 overflow-y-auto py-1">
        {lines.map((line, number) => (
          <div key={number} className={`wrap-anywhere whitespace-pre-wrap px-2.5 ${colour(line)}`}>
            {line}
          </div>
        ))}
      </div>
    </div>
  );
}
