import { FarhandError } from "../../base/errors.ts";
import { machineOf } from "../../base/ids.ts";
import { advance } from "../../fleet/run.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { checkMessage } from "../../protocol/messages.ts";
import type { Handlers, Params } from "../../protocol/methods.ts";
import type { RUN_METHODS, RunTarget } from "../../protocol/runs.ts";
import { record } from "../auth/audit.ts";
import type { CallContext } from "../auth/principal.ts";
import { findRow, updateRows } from "../store/rows.ts";
import type { Db } from "../store/tables.ts";
import { exclusively } from "../store/transactions.ts";
import { accessOf, insertRun } from "./start.ts";
import { loadRun, planOf, type RunRow, requireRun, saveTargets, summaryOf, Tally } from "./store.ts";

const RUNNING_PER_PERSON = 100;
const PAGE = { runs: 50, targets: 500 };

/** These only write what is wanted. The hub that the run names then reads it, and does it. */
export const runMethods: Handlers<typeof RUN_METHODS, CallContext> = {
  "runs.start": (params, context) => start(params, context).then(() => ({})),
  "runs.retry": (params, context) => retry(params, context).then(() => ({})),

  async "runs.list"({ before, limit = PAGE.runs, running }, { db, vault, actor }) {
    let query = db
      .selectFrom("runs")
      .selectAll()
      .where("user_id", "=", actor.user.id)
      .where("workspace_id", "=", actor.workspace.id)
      .where("routine_id", "is", null);
    if (running) query = query.where("ended", "is", null);
    if (before) {
      const { started } = await requireRun(db, actor, before);
      query = query.where((row) =>
        row.or([row("started", "<", started), row("started", "=", started).and("id", "<", before)]),
      );
    }
    const rows = await query.orderBy("started", "desc").orderBy("id", "desc").limit(limit).execute();
    return rows.map((row) => summaryOf(vault, row));
  },

  async "runs.read"({ run, after }, { db, vault, actor }) {
    const row = await requireRun(db, actor, run);
    // The run is read first, so the machines are at least as new. One that changes in between comes again.
    const rows = await db
      .selectFrom("run_targets")
      .selectAll()
      .where("run_id", "=", run)
      .where("version", ">", after)
      .orderBy("version")
      .limit(PAGE.targets)
      .execute();
    return {
      summary: summaryOf(vault, row),
      plan: after === 0 ? planOf(vault, row) : undefined,
      rolling_back: row.rolling_back === 1,
      targets: rows.map(({ position, body }) => ({ position, target: JSON.parse(body) })),
      version: rows.at(-1)?.version ?? after,
      // A run that has ended and has newer machines was retried in between.
      more: rows.length === PAGE.targets || (row.ended !== null && (rows.at(-1)?.version ?? 0) > row.version),
    };
  },

  async "runs.stop"({ run }, context) {
    const { hub_id } = await requireRun(context.db, context.actor, run);
    await updateRows(context.db, "runs", { id: run, status: "running" }, { status: "stopping" });
    announce(context, run, hub_id);
    return {};
  },

  async "runs.input"({ run, sha256 }, { db, vault, actor }) {
    const { input } = await requireRun(db, actor, run);
    if (!input) await updateRows(db, "runs", { id: run }, { input: sha256 ? vault.digest(sha256) : "" });
    return {};
  },

  async "runs.unlock"({ run, ...unlock }, { db, bus, actor }) {
    bus.publish("runs", (await requireRun(db, actor, run)).hub_id, { run, ...unlock });
    return {};
  },
};

async function start(
  { run: id, plan, machines, earlier }: Params<"runs.start">,
  context: CallContext,
): Promise<void> {
  const { actor } = context;
  const { task } = plan;
  if ("prompt" in task) checkMessage(task.prompt, task.attachments?.length);
  if (new Set(machines).size < machines.length)
    throw new FarhandError("invalid", "A machine is named twice.");
  const known = await namesIn(context.db, actor.workspace.id, machines);
  const named = machines.map((machine) => {
    const found = known.get(machine);
    if (!found) throw new FarhandError("not_found", `There is no machine ${machine} in this workspace.`);
    return found;
  });
  const run = {
    id,
    workspace_id: actor.workspace.id,
    user_id: actor.user.id,
    routine_id: null,
    ...(await accessOf(context)),
  };
  await exclusively(context.db, `run ${id}`, async (db) => {
    if (await findRow(db, "runs", { id })) return void (await requireRun(db, actor, id));
    await requireRoom(db, actor.user.id);
    await insertRun(
      { ...context, db },
      run,
      plan,
      named,
      earlier && ((target, at) => withPast(target, earlier[at])),
    );
    await record(
      { db, actor },
      { kind: "dispatch", action: "runs.start", target: id, detail: { machines: machines.length } },
    );
  });
  announce(context, id, context.id);
}

/** A machine as a client of release 0.1.0 left it. With no outcome, it is sent the task under the same session. */
function withPast(
  target: RunTarget,
  past: NonNullable<Params<"runs.start">["earlier"]>[number] | undefined,
): RunTarget {
  if (!past) return target;
  const { session, outcome } = past;
  if (machineOf(session) !== target.id)
    throw new FarhandError("invalid", `${session} is not on ${target.hostname}.`);
  return {
    ...target,
    effect: outcome?.effect ?? "none",
    task: { session, attempts: outcome ? 1 : 0, outcome },
  };
}

async function retry(
  { run: id, version, input, ...choices }: Params<"runs.retry">,
  context: CallContext,
): Promise<void> {
  const { vault, actor } = context;
  const driven = {
    ...(await accessOf(context)),
    hub_id: context.id,
    status: "running",
    ended: null,
  } as const;
  await exclusively(context.db, `run ${id}`, async (db) => {
    const row = await requireRun(db, actor, id);
    if (row.version !== version || row.status === "ok") return;
    const refusal = whyNotRetried(row, input && vault.digest(input));
    if (refusal) throw new FarhandError("conflict", `Run ${id} ${refusal}`);
    await requireRoom(db, actor.user.id);
    const run = await loadRun(db, vault, row);
    const [rerun, skip] = [new Set(choices.rerun), new Set(choices.skip)];
    const targets = run.targets.map((target) =>
      advance(run, target, {
        type: "retry",
        again: choices.again,
        rerun: rerun.has(target.id),
        skip: skip.has(target.id),
      }),
    );
    const latest = await saveTargets(db, id, version, targets.entries());
    const tally = new Tally(run.plan, targets, true).columns;
    await updateRows(db, "runs", { id }, { ...driven, ...tally, round: row.round + 1, version: latest });
    const detail = { again: choices.again, rerun: choices.rerun, skip: choices.skip };
    await record({ db, actor }, { kind: "dispatch", action: "runs.retry", target: id, detail });
  });
  announce(context, id, context.id);
}

function whyNotRetried(
  { id, ended, restored, started, input, routine_id }: RunRow,
  given: string | undefined,
): string | undefined {
  if (ended === null) return `is still going. "farhand runs show ${id} --follow" follows it.`;
  if (routine_id !== null) return "is a schedule's or a trigger's, and stands as it ended.";
  if (restored)
    return "came back with a backup of the hub, so what it has done since is not known. Start another.";
  if (Date.now() - started > LIMITS.commandMemoryMs)
    return "is over seven days old. The machines no longer know whether they did it, so a retry could do it twice.";
  if (input === "") return "had input that never ended, so no retry can give the same. Start another.";
  if (input === null || input === given) return undefined;
  return `had ${given ? "other input than this" : "input"}. Give it the same input again: farhand connect retry ${id} < FILE`;
}

async function namesIn(db: Db, workspace: string, ids: string[]) {
  let query = db
    .selectFrom("machines")
    .select(["id", "hostname", "name"])
    .where("workspace_id", "=", workspace);
  // A query takes only so many parameters.
  if (ids.length <= PAGE.targets) query = query.where("id", "in", ids);
  return new Map((await query.execute()).map((machine) => [machine.id, machine]));
}

async function requireRoom(db: Db, user: string): Promise<void> {
  const running = await db
    .selectFrom("runs")
    .select("id")
    .where("ended", "is", null)
    .where("user_id", "=", user)
    .where("routine_id", "is", null)
    .execute();
  if (running.length >= RUNNING_PER_PERSON)
    throw new FarhandError(
      "too_large",
      `You have ${running.length} runs going. Wait for one to end, or stop one.`,
    );
}

function announce({ bus, actor }: CallContext, run: string, hub: string): void {
  bus.publish("runs", hub, null);
  bus.publish("user", actor.user.id, { name: "runs.changed", params: { run } });
}
