import { KeyRound } from "lucide-react";
import { useEffect, useLayoutEffect, useReducer, useState } from "react";
import { FarhandError, isKind, toFailure } from "../../base/errors.ts";
import { machineOf } from "../../base/ids.ts";
import { answerCard, type PlacedCard } from "../../client/cards.ts";
import { SudoPasswords } from "../../client/sudo.ts";
import { cardHeading, DISMISS, SUDO_STAKES, sudoPrompt, sudoReason } from "../../present/cards.ts";
import { revealCommand } from "../../present/text.ts";
import type { SudoCard } from "../../protocol/cards.ts";
import { nameOf } from "../../protocol/records.ts";
import { useHub } from "../data/hub.tsx";
import { useLists } from "../data/queries.ts";
import { WorkButton } from "../ui/work-button.tsx";
import { type Answering, CardFrame, CODE, InputRow } from "./card-frame.tsx";
import { useMachineNames } from "./machine-names.ts";

interface Props {
  card: SudoCard;
  answering: Answering;
  /** The viewer is one of the machine's approvers. */
  approver: boolean;
  /** The session that raised it, whose machine the card then names. Absent: its machines are listed above it. */
  session?: string;
  /** The cards that the answer goes to. Absent: this one. */
  alike?: PlacedCard[];
  /** The password also goes to the machines that ask later. */
  passesOn?: boolean;
}

export function Sudo({ card, answering: { busy, error, send }, approver, session, alike, passesOn }: Props) {
  const [password, setPassword] = useState("");
  const label = sudoPrompt(alike ?? [{ card }]);
  const ready = !busy && password !== "";
  const machine = useLists().lists?.machines.find(({ id }) => session && id === machineOf(session));
  const title = machine ? cardHeading(card, nameOf(machine)) : sudoReason(card);
  const dismiss = (
    <WorkButton look={approver ? "quiet" : "plain"} disabled={busy} onClick={() => send(DISMISS.answer)}>
      {DISMISS.label}
    </WorkButton>
  );
  function submit(): void {
    if (!ready) return;
    send({ answer: "allow", password });
    setPassword("");
  }
  return (
    <CardFrame label="Password for sudo" icon={KeyRound} title={title} error={error}>
      <pre className={CODE}>{revealCommand(card.command)}</pre>
      <p className="text-muted text-xs">
        {SUDO_STAKES}
        {alike && alike.length > 1 && " One machine tries it before the others get it."}
        {passesOn && " Machines that ask later, for this same command, get it too."}
      </p>
      {approver ? (
        <InputRow
          type="password"
          // The browser would otherwise fill in the password of the hub.
          autoComplete="one-time-code"
          aria-label={label}
          placeholder={label}
          maxLength={1_000}
          value={password}
          onChange={(event) => setPassword(event.target.value)}
          onEnter={submit}
        >
          <WorkButton type="submit" look="primary" disabled={!ready}>
            Send to sudo
          </WorkButton>
          {dismiss}
        </InputRow>
      ) : (
        dismiss
      )}
    </CardFrame>
  );
}

/** Takes a password that is typed once to the machines that ask. `toAsk` has the cards that are left for the person. */
export function useSudoPasswords(cards: PlacedCard[]) {
  const { connection } = useHub();
  const { name } = useMachineNames();
  const [error, setError] = useState<Error | null>(null);
  const [, onChange] = useReducer((renders: number) => renders + 1, 0);
  async function send(placed: PlacedCard, password: string): Promise<boolean> {
    try {
      await answerCard(connection, placed, { answer: "allow", password });
      return true;
    } catch (thrown) {
      const { kind, message } = toFailure(thrown);
      // A conflict means that another client answered first.
      if (!isKind(thrown, "conflict"))
        setError(new FarhandError(kind, `${name(placed.machine)}: ${message}`));
      return false;
    }
  }
  const [passwords] = useState(() => new SudoPasswords({ send, onChange }));
  useLayoutEffect(() => passwords.update(cards), [passwords, cards]);
  useEffect(() => () => passwords.forget(), [passwords]);
  const give: typeof passwords.give = (...given) => {
    setError(null);
    passwords.give(...given);
  };
  return { toAsk: passwords.toAsk(cards), give, error };
}
