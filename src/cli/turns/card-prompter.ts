import { pause } from "../../base/async.ts";
import { isKind, messageOf } from "../../base/errors.ts";
import {
  answerCard,
  type CardDecision,
  type CardGroup,
  CardQueue,
  type CardRoutes,
  connectionFor,
  namesOf,
  type PlacedCard,
  placeCard,
} from "../../client/cards.ts";
import { PasswordUnlocker } from "../../client/passwords.ts";
import type { PromptHandler } from "../../fleet/run-on-machine.ts";
import {
  answerOf,
  cardChoices,
  DENY,
  DISMISS,
  describeEnd,
  linePrompt,
  noteChoice,
  replyTo,
  subjectOfCard,
  sudoPrompt,
  UNLOCK,
  whereToAnswer,
} from "../../present/cards.ts";
import { formatCard } from "../../present/node/card.ts";
import {
  type Answer,
  type Card,
  type CardEnd,
  isBeyondCaller,
  type OwnCard,
  type SudoCard,
} from "../../protocol/cards.ts";
import type { Target } from "../../protocol/fleet.ts";
import { nameOf } from "../../protocol/records.ts";
import { hasTerminal, readLine, readSecret } from "../process/input.ts";
import { oneLine, remark } from "../process/output.ts";

/** How long to wait for other machines to raise the same card. */
const GATHER_MS = 300;

interface PrompterOptions extends CardRoutes {
  /** Hears when a prompt starts and stops reading the terminal, which nothing else may read meanwhile. */
  onPrompt?(open: boolean): void;
  /** Runs before it writes to the terminal. */
  beforeWriting?(): void;
}

/** Shows cards and password prompts as lines at this terminal, one at a time. */
export class CardPrompter implements PromptHandler {
  private readonly interactive = hasTerminal();
  private readonly presetPassword = process.env.FARHAND_MACHINE_PASSWORD;
  private readonly open = new Set<PlacedCard>();
  private readonly closing = new AbortController();
  private readonly cards: CardQueue;
  private readonly unlocker: PasswordUnlocker;
  private lastUse: Promise<unknown> = Promise.resolve();
  private uses = 0;

  constructor(private readonly options: PrompterOptions) {
    this.unlocker = new PasswordUnlocker(options.hub, this.presetPassword);
    this.cards = new CardQueue({
      ...options,
      gather: () => this.withTerminal(() => pause(GATHER_MS)),
      ask: (group, withdrawn) => this.prompt(() => askGroup(group, withdrawn)),
      onFailure: (error, { machine }) => {
        this.say(`${nameOf(machine)}: ${messageOf(error)}`, "yellow");
        // A card that this person may not answer must not stand in front of the others.
        return isKind(error, "invalid", "offline", "lost");
      },
    });
  }

  /** True while other output would break into a prompt. */
  get isPrompting(): boolean {
    return this.uses > 0;
  }

  show(machine: Target, session: string, shown: Card): (end: CardEnd) => void {
    const placed = placeCard(machine, session, shown);
    const { card } = placed;
    const name = nameOf(placed.machine);
    if (card.kind === "password") {
      void this.answerPassword(placed, card.machine);
      return () => undefined;
    }
    if (this.interactive) this.cards.update([...this.open.add(placed)]);
    else {
      const subject = oneLine(subjectOfCard(card), 200);
      remark(`${name}: the ${card.kind} ${card.id} waits: ${subject}\n${whereToAnswer(card)}`, "yellow");
    }
    return (end) => {
      this.say(`${name}: ${describeEnd(card.kind, end)}`);
      if (this.open.delete(placed)) this.cards.update([...this.open]);
    };
  }

  unlock(machine: Target): Promise<boolean> {
    if (this.presetPassword || !this.interactive) return this.unlocker.unlock(machine);
    return this.prompt(() =>
      this.unlocker.unlock(machine, async (refusal) => {
        if (refusal) remark(refusal, "yellow");
        const typed = await readSecret(`Machine password for ${nameOf(machine)}: `, this.closing.signal);
        return typed || undefined;
      }),
    );
  }

  close(): void {
    this.closing.abort();
    this.open.clear();
    this.cards.close();
  }

  /** Runs work that reads or writes the terminal, after all earlier such work. */
  private withTerminal<T>(work: () => Promise<T>): Promise<T> {
    if (this.uses++ === 0) this.options.beforeWriting?.();
    const done = this.lastUse.then(work).finally(() => this.uses--);
    this.lastUse = done.catch(() => undefined);
    return done;
  }

  private prompt<T>(read: () => Promise<T>): Promise<T> {
    return this.withTerminal(() => {
      this.options.onPrompt?.(true);
      return read().finally(() => this.options.onPrompt?.(false));
    });
  }

  private say(text: string, style?: "yellow"): void {
    void this.withTerminal(async () => remark(text, style));
  }

  /** A password card skips the queue, since a preset password answers it with nobody there. */
  private async answerPassword(placed: PlacedCard, machine: Target): Promise<void> {
    const unlocked = await this.unlock(machine).catch((error) => remark(messageOf(error), "yellow"));
    await connectionFor(this.options, placed.session)
      .then((via) => answerCard(via, placed, (unlocked ? UNLOCK : DISMISS).answer))
      .catch((error) => remark(`${nameOf(placed.machine)}: ${messageOf(error)}`, "yellow"));
  }
}

async function askGroup(group: CardGroup, withdrawn: AbortSignal): Promise<CardDecision | undefined> {
  withdrawn.throwIfAborted();
  const [{ card }] = group;
  const mayAllow = !isBeyondCaller(card);
  process.stderr.write(`\n${formatCard(card, namesOf(group), process.stderr, mayAllow)}\n`);
  if (!mayAllow) return void remark("It waits for an approver.");
  // Machines are taken to share a password for sudo, until they have refused it.
  const choosing = group.length > 1 && (card.kind !== "sudo" || card.wrong);
  const only = choosing ? await chooseMachines(group, withdrawn) : group;
  if (card.kind !== "sudo") return { only, answer: await readAnswer(card, withdrawn) };
  const password = await readSecret(`${sudoPrompt(only)} `, withdrawn);
  if (password && only.length > 1) remark(`${namesOf(only.slice(0, 1))} tries it first.`);
  return { only, answer: password ? { answer: "allow", password } : DISMISS.answer };
}

async function chooseMachines(group: CardGroup, signal: AbortSignal): Promise<PlacedCard[]> {
  const known = ({ machine }: PlacedCard) => nameOf(machine).toLowerCase();
  const all = group.map(known);
  for (;;) {
    const typed = await readLine(`Enter to answer for all ${group.length}, or name some: `, signal);
    // A name may have spaces, but no comma.
    const names = (typed ?? "")
      .toLowerCase()
      .split(",")
      .flatMap((part) => (all.includes(part.trim()) ? part.trim() : (part.match(/\S+/g) ?? [])));
    const unknown = names.find((name) => !all.includes(name));
    if (!unknown) return group.filter((placed) => names.length === 0 || names.includes(known(placed)));
    remark(`${unknown} is not one of them.`, "yellow");
  }
}

/** Text that is no choice's key is a note. The end of the input, or an empty edit, refuses the card. */
async function readAnswer(card: Exclude<OwnCard, SudoCard>, signal: AbortSignal): Promise<Answer> {
  if (card.kind === "password") return DISMISS.answer;
  // The one-line editor can't hold a second line, or show hidden characters.
  const command = card.kind === "approval" && !card.command?.includes("\n") && card.command;
  const choices = cardChoices(card).filter(
    ({ input }) => input?.field !== "command" || input.prefilled === command,
  );
  const typed = await readLine(linePrompt(card, choices), signal);
  if (typed === undefined) return (card.kind === "approval" ? DENY : DISMISS).answer;
  if (card.kind === "question") return answerOf(noteChoice(card), replyTo(card, typed));
  const choice = choices.find(({ key }) => key && [key, key[0]].includes(typed.toLowerCase()));
  if (!choice?.input) return answerOf(choice ?? noteChoice(card), typed);
  const edited = await readLine("$ ", signal, choice.input.prefilled);
  return edited ? answerOf(choice, edited) : DENY.answer;
}
