import { Fragment, type PointerEvent, type ReactNode, useMemo, useState } from "react";
import { type CardGroup, groupCards, type PlacedCard } from "../../client/cards.ts";
import { needsApprover, type OwnCard, type QuestionCard } from "../../protocol/cards.ts";
import { useHub } from "../data/hub.tsx";
import { useLists, useRouteQuery } from "../data/queries.ts";
import { Button } from "../ui/button.tsx";
import { ErrorNotice, Notice } from "../ui/status.tsx";
import { WorkSubject } from "../ui/work-button.tsx";
import { useArrivalOrder } from "./arrival-order.ts";
import { OpenCard } from "./card.tsx";
import { type Answering, useAnswer } from "./card-frame.tsx";
import { useMachineNames } from "./machine-names.ts";
import { useSudoPasswords } from "./sudo.tsx";

interface Props {
  cards: PlacedCard[];
  /** They come from one turn or run, so a password for sudo also serves the machines that ask for it later. */
  fanOut?: boolean;
  /** What stands beside a group's machines. */
  about?(alike: CardGroup): ReactNode;
  /** What else waits, such as a machine's password, each by a key. It takes its turn among the cards. */
  also?: [key: string, row: ReactNode][];
}

/** Other machines' cards, with those that ask the same thing as one. Unmounting it forgets sudo's passwords. */
export function GroupedCards({ cards: open, fanOut = false, about, also = [] }: Props) {
  const cards = useArrivalOrder(open, ({ card }) => [card.id]);
  const isMine = useMayAllow();
  const { toAsk, give, error } = useSudoPasswords(cards.filter(isMine));
  const [together, setTogether] = useState(false);
  const mine = groupCards(toAsk);
  const others = groupCards(cards.filter((placed) => !isMine(placed)));
  const questions = mine.flatMap(([, alike]) => (alike[0].card.kind === "question" ? [alike] : []));
  if (together && questions.length === 0) setTogether(false);
  const [first, ...rest] = questions.flat();
  const groups: [string, CardGroup][] =
    together && first
      ? [["questions", [first, ...rest]], ...mine.filter(([, [{ card }]]) => card.kind !== "question")]
      : mine;
  const idsOf = (alike: CardGroup) => alike.map(({ card }) => card.id);
  const rows = useArrivalOrder(
    [
      ...groups.map(([key, alike]) => ({
        key,
        ids: idsOf(alike),
        row: <Group alike={alike} forLater={fanOut} onPassword={give} about={about} />,
      })),
      ...others.map(([key, alike]) => ({
        key: `others ${key}`,
        ids: idsOf(alike),
        row: <Group alike={alike} about={about} />,
      })),
      ...also.map(([key, row]) => ({ key, ids: [key], row })),
    ],
    ({ ids }) => ids,
  );
  return (
    <>
      {rows.map(({ key, row }) => (
        <Fragment key={key}>{row}</Fragment>
      ))}
      {questions.length > 1 && (
        <Notice
          tone="info"
          action={
            <Button onClick={() => setTogether(!together)}>
              {together ? "Answer them one by one" : "Answer them together"}
            </Button>
          }
        >
          There are {questions.length} questions, in different words.
        </Notice>
      )}
      <ErrorNotice error={error} />
    </>
  );
}

interface GroupProps extends Pick<Props, "about"> {
  alike: CardGroup;
  forLater?: boolean;
  /** Absent: only someone else can allow these. */
  onPassword?: ReturnType<typeof useSudoPasswords>["give"];
}

/** The same card from one or more machines. An answer goes to those that the person has had time to see ticked. */
function Group({ alike, forLater = false, onPassword, about }: GroupProps) {
  const [unticked, setUnticked] = useState<string[]>([]);
  const { shown, late, joined, admit, watchers } = useLatecomers(alike, unticked.length > 0);
  const chosen = shown.filter(({ card }) => !unticked.includes(card.id));
  const answering = useAnswer(chosen);
  const { name, names } = useMachineNames();
  const passesOn = forLater && chosen.length === shown.length;
  const send: Answering["send"] = (answer) => {
    if (answer.password === undefined) answering.send(answer);
    else onPassword?.(chosen, answer.password, { forLater: passesOn });
  };
  const tick = (id: string, on: boolean) =>
    setUnticked(on ? unticked.filter((other) => other !== id) : [...unticked, id]);
  return (
    <div className="space-y-1.5" {...watchers}>
      <fieldset
        aria-label="Machines that ask"
        className="flex min-w-0 flex-wrap items-center gap-x-3 gap-y-1 px-1 text-[13px]"
      >
        <span className="text-muted">{shown.length > 2 ? `On ${shown.length} machines` : "On"}</span>
        {shown.map((placed) => (
          <label key={placed.card.id} className="wrap-anywhere flex min-h-6 items-center gap-1.5 font-medium">
            <input
              type="checkbox"
              className="accent-accent"
              checked={chosen.includes(placed)}
              onChange={(event) => tick(placed.card.id, event.target.checked)}
            />
            {name(placed.machine)}
          </label>
        ))}
        {about?.(shown)}
      </fieldset>
      <WorkSubject value={joined}>
        <OpenCard
          card={sharedCard(shown, names)}
          answering={{ ...answering, send }}
          approver={onPassword !== undefined}
          alike={chosen}
          passesOn={passesOn}
        />
      </WorkSubject>
      {!onPassword && <WhoCanAllow cards={shown} />}
      {late.length > 0 && (
        <Notice tone="info" action={<Button onClick={admit}>Add to the card</Button>}>
          Since you came to this card, {names(late)} asked too.
        </Notice>
      )}
    </div>
  );
}

/** Keeps the cards that come while a person is at a group out of it, until they are let in or the rest have gone. */
function useLatecomers(alike: CardGroup, hasChosen: boolean) {
  const ids = alike.map(({ card }) => card.id);
  const [admitted, setAdmitted] = useState(ids);
  const [pointed, setPointed] = useState(false);
  const [focused, setFocused] = useState(false);
  const admit = () => setAdmitted(ids);
  const [first, ...rest] = alike.filter(({ card }) => admitted.includes(card.id));
  const late = alike.filter(({ card }) => !admitted.includes(card.id));
  if (late.length > 0 && !(first && (pointed || focused || hasChosen))) admit();
  const shown: CardGroup = first ? [first, ...rest] : alike;
  const watchers = {
    onPointerMove: () => setPointed(true),
    onPointerDown: () => setPointed(true),
    // A finger leaves after each tap, and its owner has not.
    onPointerLeave: ({ pointerType }: PointerEvent) => setPointed(pointerType === "touch"),
    onFocus: () => setFocused(true),
    onBlur: () => setFocused(false),
  };
  return { shown, late, joined: admitted.join(), admit, watchers };
}

/** The card to draw for a group. Questions that are answered together show each wording, and the options that all have. */
function sharedCard(group: CardGroup, names: (cards: CardGroup) => string): OwnCard {
  const [{ card }] = group;
  if (card.kind !== "question") return card;
  const wordings = groupCards(group).flatMap(([, alike]): (QuestionCard & { on: string })[] =>
    alike[0].card.kind === "question" ? [{ ...alike[0].card, on: names(alike) }] : [],
  );
  if (wordings.length === 1) return card;
  const isEverywhere = (label: string) =>
    wordings.every(({ options }) => options.some((option) => option.label === label));
  return {
    ...card,
    question: wordings.map(({ on, question }) => `${on}: ${question}`).join("\n"),
    options: card.options.flatMap(({ label }) => (isEverywhere(label) ? { label } : [])),
  };
}

/** By machine, its owner. Null: it is shared. */
function useOwners() {
  const machines = useLists().lists?.machines;
  return useMemo(() => new Map(machines?.map(({ id, owner }) => [id, owner])), [machines]);
}

/** Whether the person's yes would count on a card. The machine decides; this only keeps back a button that would fail. */
function useMayAllow(): (placed: PlacedCard) => boolean {
  const { user, workspace_admin } = useHub().account;
  const owners = useOwners();
  return ({ machine, card }) => {
    const owner = owners.get(machine.id);
    const isForApprover = card.kind === "sudo" || (card.kind === "approval" && needsApprover(card));
    return !isForApprover || owner === undefined || (owner ? owner.id === user.id : workspace_admin);
  };
}

function WhoCanAllow({ cards }: { cards: PlacedCard[] }) {
  const { workspace } = useHub().account;
  const owners = useOwners();
  const { names } = useMachineNames();
  const { data: members = [] } = useRouteQuery("members.list", { workspace: workspace.id }, { once: true });
  const admins = members.flatMap(({ name, admin }) => (admin ? name : [])).join(" or ");
  const approverOf = ({ machine }: PlacedCard) =>
    owners.get(machine.id)?.name ?? (admins || "an admin of the workspace");
  const waits = [...new Set(cards.map(approverOf))].map(
    (who) => `${who} on ${names(cards.filter((placed) => approverOf(placed) === who))}`,
  );
  return <Notice tone="warning">You can't allow this. It waits for {waits.join("; for ")}.</Notice>;
}
