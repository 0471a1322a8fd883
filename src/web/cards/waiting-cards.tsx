import { useQueries } from "@tanstack/react-query";
import type { ComponentProps, ReactNode } from "react";
import { isKind } from "../../base/errors.ts";
import { type PlacedCard, placeCard } from "../../client/cards.ts";
import { deliver } from "../../client/connection.ts";
import type { Target } from "../../protocol/fleet.ts";
import type { Result } from "../../protocol/methods.ts";
import { useHub } from "../data/hub.tsx";
import { isOutage, useAction } from "../data/queries.ts";
import type { LockedMachine } from "../data/runs.ts";
import { ErrorNotice, Notice, OutOfReach } from "../ui/status.tsx";
import { PasswordForm } from "./card-frame.tsx";
import { GroupedCards } from "./grouped-cards.tsx";
import { useMachineNames } from "./machine-names.ts";

export const cardsKey = (machine: string) => ["waiting cards", machine];

interface Props extends Omit<ComponentProps<typeof GroupedCards>, "cards" | "also"> {
  /** The machines that have cards. */
  asking: Target[];
  /** Which of their cards belong here. */
  belongs(placed: PlacedCard): boolean;
  locked: LockedMachine[];
}

/** All that machines wait for a person to give, for the inbox and for a run's page. */
export function WaitingCards({ asking, belongs, locked, ...grouped }: Props) {
  const answers = useOpenCards(asking);
  const { name } = useMachineNames();
  const { lostSince } = useHub();
  // If it is the hub that is out of reach, the connection bar says so.
  const isNews = (error: Error) => lostSince === undefined || !isOutage(error);
  const isUnknown = answers.some(({ cards, error }) => error && !isNews(error) && cards.length === 0);
  const passwords = new Map<string, ReactNode>();
  for (const { machine, error } of answers)
    if (isKind(error, "password_required")) passwords.set(machine.id, <PasswordForm machine={machine} />);
  for (const wait of locked) passwords.set(wait.machine.id, <RunPassword {...wait} />);
  return (
    <>
      <GroupedCards
        cards={answers.flatMap(({ cards }) => cards).filter(belongs)}
        also={[...passwords]}
        {...grouped}
      />
      {isUnknown && <OutOfReach />}
      {answers.map(
        ({ machine, error }) =>
          error &&
          isNews(error) &&
          !passwords.has(machine.id) && (
            <Notice key={machine.id} tone="warning">
              {name(machine)}: {error.message}
            </Notice>
          ),
      )}
    </>
  );
}

/** Asks for the password of a machine that holds up runs. Dismissing it fails that machine in each of them. */
function RunPassword({ machine, runs }: LockedMachine) {
  const { connection } = useHub();
  const { mutate, error } = useAction({ skipRefresh: true });
  const declined = {
    kind: "password_required",
    message: `${machine.hostname} needs its machine password.`,
  } as const;
  const endWait = (refusal?: typeof declined) =>
    mutate(() =>
      Promise.all(
        runs.map((run) => deliver(connection, "runs.unlock", { run, machine: machine.id, refusal })),
      ),
    );
  return (
    <>
      <PasswordForm machine={machine} onUnlocked={() => endWait()} onDismiss={() => endWait(declined)} />
      <ErrorNotice error={error} />
    </>
  );
}

/** The hub knows only which machines have cards. Each is asked by itself, so that a slow one holds up no other. */
function useOpenCards(machines: Target[]) {
  const { connection } = useHub();

  /** A refusal is an answer, so that its password form lasts through a refetch. An outage keeps the last answer. */
  async function ask(machine: string): Promise<{ open?: Result<"cards.list">; refusal?: Error }> {
    try {
      return { open: await connection.call("cards.list", { machine }) };
    } catch (error) {
      if (isOutage(error) || !(error instanceof Error)) throw error;
      return { refusal: error };
    }
  }
  const results = useQueries({
    queries: machines.map(({ id }) => ({
      queryKey: cardsKey(id),
      queryFn: () => ask(id),
      meta: { socket: true },
    })),
  });

  return machines.map((machine, at) => {
    const { data, error = null } = results[at] ?? {};
    const cards = (data?.open ?? []).map(({ session, card }) => placeCard(machine, session, card));
    return { machine, cards, error: data?.refusal ?? error };
  });
}
