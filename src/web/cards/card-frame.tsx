import { LockKeyhole, type LucideIcon } from "lucide-react";
import { type ComponentProps, type ReactNode, useState } from "react";
import { answerCard, type PlacedCard } from "../../client/cards.ts";
import { sendPassword } from "../../client/passwords.ts";
import {
  answerOf,
  type CardChoice,
  type CardWithNote,
  DISMISS,
  noteChoice,
  UNLOCK,
} from "../../present/cards.ts";
import type { Answer } from "../../protocol/cards.ts";
import type { Target } from "../../protocol/fleet.ts";
import { useHub } from "../data/hub.tsx";
import { useAction } from "../data/queries.ts";
import { Button } from "../ui/button.tsx";
import { INPUT } from "../ui/form.tsx";
import { ErrorNotice } from "../ui/status.tsx";
import { WorkButton } from "../ui/work-button.tsx";
import { useMachineNames } from "./machine-names.ts";

export const CODE =
  "wrap-anywhere w-full whitespace-pre-wrap rounded-md border bg-panel p-2.5 font-mono text-xs leading-5";

export type Answering = ReturnType<typeof useAnswer>;

/** Sends one answer to each of these cards, at the machine that raised it. */
export function useAnswer(cards: readonly Pick<PlacedCard, "session" | "card">[]) {
  const { connection } = useHub();
  const { mutate, isPending, error } = useAction({ skipRefresh: true });
  const send = (answer: Answer) =>
    mutate(() => Promise.all(cards.map((card) => answerCard(connection, card, answer))));
  return { busy: isPending || cards.length === 0, error, send };
}

interface Props {
  label: string;
  icon: LucideIcon;
  title: string;
  error: Error | null;
  children: ReactNode;
}

export function CardFrame({ label, icon: Icon, title, error, children }: Props) {
  return (
    <section aria-label={label} className="space-y-3 rounded-lg border border-accent/60 bg-raised p-3">
      <h2 className="wrap-anywhere flex gap-2 whitespace-pre-wrap font-medium text-[13px]">
        <Icon className="mt-0.5 size-4 shrink-0 text-accent" />
        {title}
      </h2>
      {children}
      <ErrorNotice error={error} />
    </section>
  );
}

interface ChoicesProps {
  choices: CardChoice[];
  answering: Answering;
  /** It goes with whichever is chosen. */
  note?: string;
}

/** A button for each choice. The first is the main one. */
export function ChoiceButtons({ choices, answering, note }: ChoicesProps) {
  return choices.map(({ id, label, answer }, index) => (
    <WorkButton
      key={id}
      look={index === 0 ? "primary" : "plain"}
      disabled={answering.busy}
      onClick={() => answering.send({ ...answer, note })}
    >
      {label}
    </WorkButton>
  ));
}

interface NoteProps {
  card: CardWithNote;
  answering: Answering;
  note: string;
  onChange(note: string): void;
  /** Absent: the one that every client has. */
  prompt?: string;
}

/** The field for the person's own words. A denial needs none; a reply does, and can be dismissed instead. */
export function NoteForm({ card, answering: { busy, send }, note, onChange, prompt }: NoteProps) {
  const choice = noteChoice(card);
  const isReply = choice.answer.answer === "reply";
  return (
    <InputRow
      aria-label={prompt ?? choice.input.prompt}
      placeholder={prompt ?? choice.input.prompt}
      value={note}
      onChange={(event) => onChange(event.target.value)}
      onEnter={() => send(answerOf(choice, note))}
    >
      <WorkButton type="submit" disabled={busy || (isReply && note.trim() === "")}>
        {choice.input.submit}
      </WorkButton>
      {isReply && (
        <WorkButton look="quiet" disabled={busy} onClick={() => send(DISMISS.answer)}>
          {DISMISS.label}
        </WorkButton>
      )}
    </InputRow>
  );
}

/** A line of text and its buttons. Enter does what `onEnter` says, which is never to allow an approval. */
export function InputRow({ onEnter, children, ...input }: ComponentProps<"input"> & { onEnter(): void }) {
  return (
    <form
      className="flex flex-wrap gap-2"
      onSubmit={(event) => {
        event.preventDefault();
        onEnter();
      }}
    >
      <div className="min-w-40 flex-1">
        <input maxLength={10_000} className={`${INPUT} h-8!`} {...input} />
      </div>
      {children}
    </form>
  );
}

interface PasswordProps {
  machine: Target;
  onUnlocked?(): void;
  onDismiss?(): void;
}

/** Asks for a machine's password. It goes from this client to the machine, and never into a chat. */
export function PasswordForm({ machine, onUnlocked, onDismiss }: PasswordProps) {
  const { connection } = useHub();
  const name = useMachineNames().name(machine);
  const [password, setPassword] = useState("");
  const { mutate, isPending, error } = useAction();
  return (
    <CardFrame
      label={`Machine password of ${name}`}
      icon={LockKeyhole}
      title={`${name} needs its password. It is remembered for 24 hours.`}
      error={error}
    >
      <InputRow
        type="password"
        autoComplete="off"
        aria-label={`Password for ${name}`}
        value={password}
        onChange={(event) => setPassword(event.target.value)}
        onEnter={() => mutate(() => sendPassword(connection, machine.id, password).then(onUnlocked))}
      >
        {/* It needs no pause, since it sends only what was typed here, to this one machine. */}
        <Button type="submit" look="primary" disabled={isPending || password === ""}>
          {UNLOCK.label}
        </Button>
        {onDismiss && (
          <WorkButton look="quiet" onClick={onDismiss}>
            {DISMISS.label}
          </WorkButton>
        )}
      </InputRow>
    </CardFrame>
  );
}
