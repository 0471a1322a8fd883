import { setMaxListeners } from "node:events";
import { pause, untilAborted } from "../../base/async.ts";
import { type Failure, FarhandError, isKind, toFailure } from "../../base/errors.ts";
import { type Connection, deliver, isTransient, PATIENCE_MS } from "../../client/connection.ts";
import { withUnlock } from "../../client/passwords.ts";
import { taskOf } from "../../fleet/attend.ts";
import { type Assignment, executeRun, type RunHost } from "../../fleet/executor.ts";
import { isRollout, type Run } from "../../fleet/run.ts";
import { attempt, notSent, type PromptHandler } from "../../fleet/run-on-machine.ts";
import type { Attempt, Target } from "../../protocol/fleet.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { RunTarget } from "../../protocol/runs.ts";
import { UPGRADE_COMMAND } from "../../protocol/upgrade.ts";
import { type Origin, principalOf } from "../auth/principal.ts";
import { notifyOfInbox } from "../chats/push.ts";
import type { HubContext } from "../context/context.ts";
import { findRow } from "../store/rows.ts";
import { masked } from "./masking.ts";
import { loadRun, type RunRow } from "./store.ts";
import { upgradeMachine } from "./upgrades.ts";
import { RunWriter } from "./writer.ts";

/** How long a machine waits for its password, and how often it is asked whether that has been given elsewhere. */
const PASSWORD = { waitMs: 10 * 60 * 1000, pollMs: 2_000 };
/** When a hub dies its machines link again within this time, so a run that is taken over waits that long for them. */
const RELINK_MS = 30_000;

/** Opens a client's connection inside the hub. */
export type Connect = (
  origin: Origin,
  work: (connection: Connection) => Promise<void>,
  abandon: AbortSignal,
) => Promise<void>;

/** Drives one round of a run on this hub. It is a client like any other, so each call is checked as its starter's. */
export class RunDriver {
  readonly stopping = new AbortController();
  readonly dismissed = new AbortController();
  /** By machine, what ends its wait for a password. */
  readonly unlocks = new Map<string, (refusal?: Failure) => void>();
  private relinkedBy: number;
  private hasNotified = false;

  constructor(
    private readonly hub: HubContext,
    readonly row: RunRow,
    { takenOver }: { takenOver: boolean },
  ) {
    this.relinkedBy = takenOver ? performance.now() + RELINK_MS : 0;
    setMaxListeners(0, this.stopping.signal, this.dismissed.signal);
  }

  async drive(connect: Connect): Promise<void> {
    const { hub, row } = this;
    const loaded = await loadRun(hub.db, hub.vault, row);
    const run = {
      ...loaded,
      plan: { ...loaded.plan, parallel: Math.min(loaded.plan.parallel, LIMITS.subscriptionsPerClient) },
    };
    if (run.plan.patient) this.relinkedBy = performance.now() + RELINK_MS;
    const stored: Origin = JSON.parse(row.origin);
    // With the run's id, the connection outlasts a sign-out of the credential that began it.
    const origin = {
      ...stored,
      credential: { ...stored.credential, id: row.id },
      lease: row.lease_id,
      unattended: run.plan.unattended && true,
    };
    const name = await principalOf(hub.db, origin).then(
      (principal) => principal.name,
      (error) => (isKind(error, "auth") ? "" : Promise.reject(error)),
    );
    const writer = new RunWriter(hub, row, run, { name, address: origin.address }, this.dismissed.signal);
    await connect(
      origin,
      async (connection) => {
        const { status } = await executeRun(run, {
          stopping: this.stopping.signal,
          record: writer.record,
          judge: (target, onWait) => this.judge(connection, run, target, onWait),
          perform: (assignment) => this.perform(connection, run, assignment),
        });
        await writer.end(status);
      },
      this.dismissed.signal,
    );
  }

  private async judge(
    connection: Connection,
    { plan }: Run,
    target: Target,
    onWait: Assignment["onWait"],
  ): ReturnType<RunHost["judge"]> {
    const commands = [
      "command" in plan.task ? plan.task.command : "upgrade" in plan.task ? UPGRADE_COMMAND : [],
      plan.check ?? [],
      plan.rollback ?? [],
    ].flat();
    const params = { machine: target.id, commands, mode: plan.mode };
    await this.untilOnline(connection, target, 0);
    try {
      await withUnlock(target, this.promptsFor(connection, onWait), () => {
        const signal = AbortSignal.any([this.stopping.signal, AbortSignal.timeout(PATIENCE_MS)]);
        return untilAborted(deliver(connection, "exec.judge", params, { signal }), signal);
      });
      return { reached: true };
    } catch (error) {
      return isTransient(error) || error instanceof DOMException || this.stopping.signal.aborted
        ? { reached: false }
        : { reached: true, refusal: toFailure(error) };
    }
  }

  private async perform(connection: Connection, run: Run, assignment: Assignment): Promise<Attempt> {
    const { target, name, session, sentAt, onWait } = assignment;
    if (name === "task" && "upgrade" in run.plan.task) {
      const signals = { stopping: this.stopping.signal, dismissed: this.dismissed.signal };
      const unlock = () => this.promptsFor(connection, onWait).unlock(target);
      return upgradeMachine({ hub: this.hub, run: this.row, unlock, ...signals }, assignment);
    }
    const { mode, timeout, input } = run.plan;
    const task = taskOf(run.plan, name);
    // A machine that was out of reach when the others were judged is judged now.
    if (name === "task" && sentAt === undefined && isRollout(run.plan) && !target.verdict?.reached) {
      const { reached, refusal } = await this.judge(connection, run, target, onWait);
      if (refusal || !reached)
        return notSent(task, refusal ?? { kind: "offline", message: `${target.hostname} is offline.` });
    }
    const send = () =>
      attempt(connection, target, task, {
        session,
        sentAt,
        mode,
        timeout,
        input: name === "task" && input ? (input === "given" ? "awaited" : "data") : undefined,
        output: "excerpt",
        prompts: this.promptsFor(connection, onWait),
        signal: this.stopping.signal,
        abandon: this.dismissed.signal,
      });
    await this.untilOnline(connection, target, sentAt ? PATIENCE_MS : 0);
    let outcome = await send();
    // A rollout's machine was there a moment ago, so it is most likely restarting.
    if (outcome.status === "offline" && !outcome.refused && isRollout(run.plan)) {
      await this.untilOnline(connection, target, PATIENCE_MS);
      outcome = await send();
    }
    return this.forKeeping(outcome);
  }

  private async untilOnline(connection: Connection, { id }: Target, ms: number): Promise<void> {
    const patienceMs = Math.max(ms, this.relinkedBy - performance.now());
    const signal = AbortSignal.any([this.stopping.signal, this.dismissed.signal]);
    // If it stays away, the call that follows says so.
    if (patienceMs > 0)
      await deliver(connection, "machine.status", { machine: id }, { sent: true, patienceMs, signal }).catch(
        () => undefined,
      );
  }

  /** A bare digest would let someone who has the database guess at a secret that the excerpt masks. */
  private async forKeeping({ digest, ...outcome }: Attempt): Promise<Attempt> {
    const { text } = outcome;
    const kept = text && (await masked(text)).slice(0, LIMITS.excerptBytes).toWellFormed();
    const cut = kept !== text && { text: kept, excerpt: true };
    return { ...outcome, ...cut, digest: digest && this.hub.vault.digest(digest) };
  }

  /** The hub answers nothing itself. It marks the machine as waiting, and the person's clients take it from there. */
  private promptsFor(connection: Connection, onWait: (waits: RunTarget["waits"]) => void): PromptHandler {
    let cards = 0;
    return {
      show() {
        if (++cards === 1) onWait("card");
        return () => --cards === 0 && onWait(undefined);
      },
      unlock: (machine) => {
        onWait("password");
        return this.awaitPassword(connection, machine).finally(() => onWait(undefined));
      },
    };
  }

  private async awaitPassword(connection: Connection, { id, hostname }: Target): Promise<boolean> {
    const { hub, row } = this;
    const deadline = performance.now() + PASSWORD.waitMs;
    let [told, refusal] = [new AbortController(), undefined as Failure | undefined];
    this.unlocks.set(id, (given) => {
      refusal = given;
      told.abort();
    });
    try {
      while (
        performance.now() < deadline &&
        !this.stopping.signal.aborted &&
        !this.dismissed.signal.aborted
      ) {
        await pause(
          PASSWORD.pollMs,
          AbortSignal.any([told.signal, this.stopping.signal, this.dismissed.signal]),
        );
        told = new AbortController();
        if (refusal) throw FarhandError.from(refusal);
        const answer = await connection.call("machine.status", { machine: id }).catch(toFailure);
        if (!("kind" in answer)) return true;
        if (this.hasNotified) continue;
        this.hasNotified = true;
        const name = (await findRow(hub.db, "machines", { id }))?.name ?? hostname;
        notifyOfInbox(hub, { user: row.user_id, workspace: row.workspace_id }, `${name} needs a password`);
      }
      return false;
    } finally {
      this.unlocks.delete(id);
    }
  }
}
