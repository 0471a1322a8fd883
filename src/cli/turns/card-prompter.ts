import { pause } from "../../base/async.ts";
import { FarhandError, isKind, messageOf } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { mergeCards, type Placed, place } from "../../client/cards.ts";
import type { Connection } from "../../client/connection.ts";
import { deliver } from "../../client/deliver.ts";
import type { PromptHandler } from "../../fleet/run-on-machine.ts";
import { describeEnd, subjectOfCard } from "../../present/events.ts";
import { formatCard } from "../../present/node/card.ts";
import type { Answer, Card, CardEnd } from "../../protocol/cards.ts";
import type { Target } from "../../protocol/fleet.ts";
import { readLine, readSecret } from "../process/input.ts";
import { oneLine, remark } from "../process/output.ts";
import { askPerson, chooseAmong } from "./card-prompts.ts";

/** How long to wait for other machines to raise the same card. */
const GATHER_MS = 300;

interface Routes {
  hub(): Promise<Connection>;
  /** A session that is reached on this machine's own socket. */
  local?: { session: string; daemon: Connection };
}

type Open = Placed & { ended: AbortController; put?: boolean };

/** Puts cards and password prompts to the person at this terminal, one at a time. */
export class CardPrompter implements PromptHandler {
  private readonly interactive = Boolean(process.stdin.isTTY && process.stderr.isTTY);
  private readonly open = new Set<Open>();
  private readonly closing = new AbortController();
  private queue: Promise<unknown> = Promise.resolve();
  private prompts = 0;

  constructor(private readonly routes: Routes) {}

  /** True while other output would break into a prompt. */
  get isPrompting(): boolean {
    return this.prompts > 0;
  }

  show(machine: Target, session: string, card: Card): (end: CardEnd) => void {
    const open: Open = { ...place(machine, session, card), ended: new AbortController() };
    const { kind, id } = open.card;
    if (open.card.kind === "password") void this.answerPassword(open, open.card.machine);
    else if (this.interactive) {
      this.open.add(open);
      void this.inTurn(() => this.putWaiting());
    } else {
      const where = 'Answer in the web app, or with "farhand approvals".';
      remark(
        `${open.machine.hostname}: the ${kind} ${id} waits: ${oneLine(subjectOfCard(open.card), 200)}\n${where}`,
        "yellow",
      );
    }
    return (end) => {
      open.ended.abort();
      this.open.delete(open);
      if (kind !== "password")
        void this.inTurn(async () => remark(`${open.machine.hostname}: ${describeEnd(kind, end)}`));
    };
  }

  /** Gives a machine its password. One that is typed goes to that machine and to no other. */
  unlock({ id, hostname }: Target): Promise<boolean> {
    const attempt = async (password: string) =>
      (await this.routes.hub()).call("machine.unlock", { machine: id, password });
    const given = process.env.FARHAND_MACHINE_PASSWORD;
    if (given) return attempt(given).then(() => true);
    if (!this.interactive) {
      const message = `${hostname} needs its machine password. Set FARHAND_MACHINE_PASSWORD.`;
      return Promise.reject(new FarhandError("password_required", message));
    }
    return this.inTurn(async () => {
      for (;;) {
        const password = await readSecret(`Machine password for ${hostname}: `, this.closing.signal);
        if (!password) return false;
        try {
          await attempt(password);
          return true;
        } catch (error) {
          if (!isKind(error, "password_required")) throw error;
          remark(error.message, "yellow");
        }
      }
    });
  }

  close(): void {
    this.closing.abort();
    for (const { ended } of this.open) ended.abort();
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    this.prompts++;
    const done = this.queue.then(work).finally(() => this.prompts--);
    this.queue = done.catch(() => undefined);
    return done;
  }

  private async answerPassword(open: Open, machine: Target): Promise<void> {
    const unlocked = await this.unlock(machine).catch((error) => remark(messageOf(error), "yellow"));
    await this.answer(open, { answer: unlocked ? "allow" : "dismiss" });
  }

  private async putWaiting(): Promise<void> {
    const waiting = () => mergeCards([...this.open].filter(({ put }) => !put));
    if (waiting().length > 0) await pause(GATHER_MS);
    const [alike] = waiting();
    if (!alike) return;
    const over = new AbortController();
    for (const open of alike) {
      open.put = true;
      open.ended.signal.addEventListener(
        "abort",
        () => alike.every(({ ended }) => ended.signal.aborted) && over.abort(),
      );
    }
    const read = (prompt: string, prefilled?: string) => readLine(prompt, over.signal, prefilled);
    const hostnames = alike.map(({ machine }) => machine.hostname);
    process.stderr.write(`\n${formatCard(alike[0].card, hostnames.join(", "), process.stderr)}\n`);
    try {
      const chosen = alike.length > 1 ? await chooseAmong(hostnames, read) : hostnames;
      const answer = await askPerson(alike[0].card, read);
      const again = await Promise.all(
        alike.map((open) => !chosen.includes(open.machine.hostname) || this.answer(open, answer)),
      );
      for (const [index, open] of alike.entries()) open.put = !again[index];
      if (again.includes(true)) void this.inTurn(() => this.putWaiting());
    } catch (error) {
      if (!over.signal.aborted) remark(messageOf(error), "yellow");
    }
  }

  /** True if the card should be put again. */
  private async answer({ session, card, machine }: Open, answer: Answer): Promise<boolean> {
    const { local, hub } = this.routes;
    try {
      const via = session === local?.session ? local.daemon : await hub();
      await deliver(via, "card.answer", { session, id: randomId(), card: card.id, ...answer });
      return false;
    } catch (error) {
      remark(`${machine.hostname}: ${messageOf(error)}`, "yellow");
      return isKind(error, "invalid", "offline");
    }
  }
}
