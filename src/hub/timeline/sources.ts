import { setImmediate } from "node:timers/promises";
import { untilAborted } from "../../base/async.ts";
import { type Failure, FarhandError, isKind, toFailure } from "../../base/errors.ts";
import { resolveMachines } from "../../fleet/targets.ts";
import { parseResult } from "../../protocol/methods.ts";
import {
  type AuditedCall,
  type CallRange,
  isWithin,
  type MissingMachine,
  rowId,
  type TimelineRow,
} from "../../protocol/timeline.ts";
import { type CallContext, identityOf } from "../auth/principal.ts";
import { findRows } from "../store/rows.ts";
import { isoTime, type Tables } from "../store/tables.ts";
import { type Copy, copyIdOf, readCopy } from "./copies.ts";

const ANSWER_MS = 10_000;

/** A machine as the timeline knows it. With no `machine` it has been removed, and with no `copy` it keeps none. */
type Known = { machine: Tables["machines"]; copy?: Copy } | { machine?: undefined; copy: Copy };
type InTurn = <T>(work: () => Promise<T>) => Promise<T>;

/** The sources of the machines in a list, or of all in the caller's workspace. */
export async function sourcesFor(context: CallContext, list: string | undefined): Promise<Source[]> {
  const match = { workspace_id: context.actor.workspace.id };
  const copies = new Map((await findRows(context.db, "audit_copies", match)).map((copy) => [copy.id, copy]));
  const present = (await findRows(context.db, "machines", match)).map((machine) => {
    const copy = copies.get(copyIdOf(machine));
    copies.delete(copy?.id ?? "");
    return { machine, copy };
  });
  const all: Known[] = [...present, ...[...copies.values()].map((copy) => ({ copy }))];
  const inTurn = oneAtATime();
  return (list === undefined ? all : named(all, list)).map((known) => new Source(context, known, inTurn));
}

/** A server that is rebuilt keeps its hostname, so a name also means the removed machines that had it. */
function named(all: Known[], list: string): Known[] {
  const taken = new Set<string>();
  const candidates = all.flatMap((known) => {
    const { id, hostname, name, labels } = factsOf(known);
    if (!known.machine && taken.has(hostname)) return [];
    taken.add(hostname);
    return { id, hostname, name, labels: JSON.parse(labels), known };
  });
  const chosen = resolveMachines(candidates, list);
  const direct = new Set(chosen.map(({ known }) => known));
  const hostnames = new Set(chosen.map(({ hostname }) => hostname));
  return all.filter((known) => (known.machine ? direct.has(known) : hostnames.has(known.copy.hostname)));
}

function factsOf(known: Known) {
  return known.machine ?? { ...known.copy, id: known.copy.machine_id };
}

function placeOf(known: Known) {
  const { id, hostname, name } = factsOf(known);
  return { machine: id, hostname, ...(name !== null && { name }) };
}

/** Has the copies read one by one, so that a large fleet's don't crowd the hub's other callers out. */
function oneAtATime(): InTurn {
  let last: Promise<unknown> = Promise.resolve();
  return (work) => {
    const result = last.then(() => setImmediate()).then(work);
    last = Promise.allSettled([result]);
    return result;
  };
}

/** One machine's rows, for one page: those that it gives, and those that only the hub's copy has. */
export class Source {
  private failure?: Failure;
  private msLeft = ANSWER_MS;

  constructor(
    private readonly context: CallContext,
    private readonly known: Known,
    private readonly inTurn: InTurn,
  ) {}

  /** Present if the machine was asked, and did not give its rows. */
  get missing(): MissingMachine | undefined {
    const { failure, copy } = this;
    return failure && { ...placeOf(this.known), ...failure, copied: copy && isoTime(copy.updated) };
  }

  /** In no order. The first `limit` rows of the range are among them. */
  async read(range: CallRange): Promise<TimelineRow[]> {
    const place = placeOf(this.known);
    const own = await this.ask(range);
    const rows = new Map<string, TimelineRow>();
    for (const call of [...own, ...(await this.readCopy(range))]) {
      const id = rowId(place.machine, call);
      const given = rows.get(id);
      // The machine's row is the fresher, but the copy has been checked against the chain.
      if (isWithin(id, range) && !(given && isSameCall(given, call))) rows.set(id, { ...call, id, ...place });
    }
    return [...rows.values()];
  }

  /**
   * A machine that refuses the caller, or wants its password, is obeyed. One that merely leaves a row out is not, since
   * the hub can't tell that from erasing it.
   */
  private get copy(): Copy | undefined {
    const { copy } = this.known;
    const refuses = this.failure && !["offline", "lost", "timeout"].includes(this.failure.kind);
    return copy?.checked && !refuses ? copy : undefined;
  }

  private async readCopy(range: CallRange): Promise<AuditedCall[]> {
    const { copy } = this;
    if (!copy) return [];
    const { db, actor } = this.context;
    const { owner_id } = factsOf(this.known);
    const isApprover = owner_id === null ? actor.workspaceAdmin : owner_id === actor.user.id;
    return this.inTurn(() => readCopy(db, copy, range, isApprover ? undefined : actor.user.id));
  }

  private async ask(range: CallRange): Promise<AuditedCall[]> {
    const { machine } = this.known;
    if (!machine || this.failure) return [];
    const { id, hostname, hub_id, epoch } = machine;
    const started = performance.now();
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), this.msLeft);
    try {
      if (hub_id === null) throw new FarhandError("offline", `${hostname} is offline.`);
      const { bus, actor } = this.context;
      const call = { method: "audit.calls", params: { machine: id, ...range }, caller: identityOf(actor) };
      const answer = await untilAborted(bus.request({ hub: hub_id, machine: id, epoch }, call), late.signal);
      return parseResult("audit.calls", answer).slice(0, range.limit);
    } catch (error) {
      if (late.signal.aborted)
        this.failure = { kind: "timeout", message: `${hostname} did not answer in ${ANSWER_MS / 1000} s.` };
      else if (isKind(error, "unsupported"))
        this.failure = { kind: error.kind, message: `${hostname} needs a newer Farhand for this.` };
      else this.failure = toFailure(error);
      return [];
    } finally {
      clearTimeout(timer);
      this.msLeft -= performance.now() - started;
    }
  }
}

function isSameCall(a: AuditedCall, b: AuditedCall): boolean {
  return (["user_id", "user", "tool", "command", "path", "target"] as const).every(
    (key) => a[key] === b[key],
  );
}
