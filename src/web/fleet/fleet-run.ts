import { mintSessionId } from "../../base/ids.ts";
import { type PlacedCard, placeCard } from "../../client/cards.ts";
import type { Connection } from "../../client/connection.ts";
import { fanOut } from "../../fleet/fan-out.ts";
import { type PromptHandler, runOnMachine, type Task } from "../../fleet/run-on-machine.ts";
import type { FleetResult, Target } from "../../protocol/fleet.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Machine } from "../../protocol/records.ts";
import { Store } from "../data/store.ts";

export interface Progress {
  /** In the order asked. A machine that has yet to answer has none. */
  results: FleetResult[];
  pending: Target[];
  cards: PlacedCard[];
  locked: { machine: Target; settle(unlocked: boolean): void }[];
}

/** One question or command, on its way to many machines. */
export class FleetRun {
  readonly progress = new Store<Progress>({ results: [], pending: [], cards: [], locked: [] });
  private readonly results = new Map<string, FleetResult>();
  private readonly sessions = new Map<string, string>();
  private stopping = new AbortController();

  constructor(
    private readonly connection: Connection,
    readonly task: Task,
    private readonly machines: Machine[],
  ) {
    void this.carryOut(machines);
  }

  stop(): void {
    this.stopping.abort();
    for (const { settle } of this.progress.get().locked) settle(false);
  }

  /** Where the work may have been done unseen, it is asked for under its old session, which only fetches the result. */
  retry(current: readonly Machine[]): void {
    const failures = [...this.results.values()].filter(({ status }) => status !== "ok");
    for (const { id, status, refused } of failures) {
      if (refused || status === "failed" || status === "timeout") this.sessions.delete(id);
    }
    const again = current.filter(({ id }) => failures.some((failure) => failure.id === id));
    for (const { id } of again) this.results.delete(id);
    void this.carryOut(again);
  }

  private async carryOut(machines: Machine[]): Promise<void> {
    this.stopping = new AbortController();
    const { signal } = this.stopping;
    this.show();
    const all = await fanOut(machines, {
      parallel: LIMITS.parallelMachines,
      signal,
      run: (machine) => {
        const session = this.sessions.get(machine.id) ?? mintSessionId(machine.id);
        this.sessions.set(machine.id, session);
        return runOnMachine(this.connection, machine, this.task, {
          session,
          signal,
          prompts: this.prompts,
          timeout: LIMITS.dispatchSeconds,
        });
      },
      onResult: (result) => this.take([result]),
    });
    this.take(all);
  }

  private take(results: FleetResult[]): void {
    for (const result of results) this.results.set(result.id, result);
    this.show();
  }

  private show(): void {
    const { machines, results } = this;
    this.update(() => ({
      results: machines.flatMap(({ id }) => results.get(id) ?? []),
      pending: machines.filter(({ id }) => !results.has(id)),
    }));
  }

  private readonly prompts: PromptHandler = {
    show: (machine, session, card) => {
      const placed = placeCard(machine, session, card);
      this.update(({ cards }) => ({ cards: [...cards, placed] }));
      return () => this.update(({ cards }) => ({ cards: cards.filter((other) => other !== placed) }));
    },
    unlock: (machine) =>
      new Promise((resolve) => {
        const settle = (unlocked: boolean) => {
          this.update(({ locked }) => ({ locked: locked.filter((other) => other.machine !== machine) }));
          resolve(unlocked);
        };
        this.update(({ locked }) => ({ locked: [...locked, { machine, settle }] }));
      }),
  };

  private update(change: (now: Progress) => Partial<Progress>): void {
    this.progress.set({ ...this.progress.get(), ...change(this.progress.get()) });
  }
}
