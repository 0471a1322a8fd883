import { randomBytes } from "node:crypto";
import { FarhandError, isKind } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { dueAfter, parseTimetable } from "../../fleet/cron.ts";
import { checkWholeNames } from "../../fleet/routine-checks.ts";
import type { Routine } from "../../protocol/routes/routines.ts";
import type { Parsed } from "../../protocol/routes/table.ts";
import type { RunPlan } from "../../protocol/runs.ts";
import { recordChange } from "../auth/audit.ts";
import { hashSecret } from "../auth/credentials.ts";
import { endedAmong } from "../auth/leases.ts";
import type { CallContext, Principal } from "../auth/principal.ts";
import type { HubContext } from "../context/context.ts";
import type { HandlersOf, RequestContext } from "../http/handlers.ts";
import { candidatesFor } from "../machines/listing.ts";
import { dismissNotices, listNotices } from "../routines/notices.ts";
import { runSchedule } from "../routines/schedules.ts";
import {
  announceRoutine,
  describeOccurrence,
  historyOf,
  type RoutineRow,
  requireRoutine,
  taskOf,
  withRoutine,
} from "../routines/store.ts";
import { fireTrigger } from "../routines/triggers.ts";
import { allowedHosts, allowHosts, checkWebhook } from "../routines/webhooks.ts";
import { accessOf } from "../runs/start.ts";
import { deleteRows, findRows, updateRows } from "../store/rows.ts";
import { isoTime } from "../store/tables.ts";
import { exclusively } from "../store/transactions.ts";

const PER_PERSON = 100;

type Kind = RoutineRow["kind"];

export const routineRoutes: HandlersOf<"schedules." | "triggers." | "notices." | "webhooks."> = {
  "schedules.list": (_input, context) => list(context, "schedule"),
  "schedules.update": (change, context) => pause(context, "schedule", change),
  "schedules.history": ({ name }, context) => history(context, "schedule", name),
  "schedules.remove": ({ name }, context) => remove(context, "schedule", name),

  async "schedules.add"({ prompt, choices, command, ...wanted }, context) {
    if ((prompt === undefined) === (command === undefined) || (choices && command))
      throw new FarhandError(
        "invalid",
        "A schedule takes either a question, which may have choices, or a command.",
      );
    const timetable = parseTimetable(wanted);
    const next_at = dueAfter(timetable)(Date.now());
    const task = command === undefined ? { prompt: prompt ?? "", choices } : { command };
    // The trial is what later runs are compared with. Its author is looking at it, so it sends no notice.
    const run = await add(
      context,
      wanted,
      task,
      { kind: "schedule", ...timetable, next_at },
      (hub, schedule) => runSchedule(hub, schedule, { quiet: 1, detail: "The trial" }),
    );
    return { run, next: isoTime(next_at) };
  },

  async "schedules.run"({ name }, context) {
    const { id } = await requireRoutine(context.db, context.actor, "schedule", name);
    const access = await accessOf(context);
    const run = await withRoutine(context, id, (hub, schedule) =>
      runSchedule(hub, { ...schedule, ...access }, { detail: "Run by hand" }),
    );
    if (!run) throw new FarhandError("not_found", `"${name}" has just been removed.`);
    return { run };
  },

  "triggers.list": (_input, context) => list(context, "trigger"),
  "triggers.update": (change, context) => pause(context, "trigger", change),
  "triggers.history": ({ name }, context) => history(context, "trigger", name),
  "triggers.remove": ({ name }, context) => remove(context, "trigger", name),
  "triggers.fire": ({ secret }, context) => fireTrigger(context, secret, context.request.body),

  async "triggers.add"({ prompt, ...wanted }, context) {
    const secret = randomBytes(32).toString("base64url");
    await add(
      context,
      wanted,
      { prompt },
      { kind: "trigger", secret_hash: hashSecret(secret) },
      async () => undefined,
    );
    return { url: new URL(`api/v1/hooks/${secret}`, context.hubUrl).href };
  },

  "notices.list": (page, { db, actor }) => listNotices(db, actor, page),
  async "notices.dismiss"({ ids }, context) {
    await dismissNotices(context.db, context.actor, ids);
    announceRoutine(context, context.actor.user.id);
  },

  "webhooks.hosts": async (_input, { db }) => ({ hosts: await allowedHosts(db) }),
  "webhooks.allow": async ({ hosts }, context) => void (await allowHosts(context, hosts)),
};

/** Stores a routine, and does `first` with it in the same transaction. */
async function add<T>(
  context: RequestContext<Principal>,
  { name, machines, notify }: Pick<Parsed<"triggers.add">, "name" | "machines" | "notify">,
  task: RunPlan["task"],
  own: Pick<RoutineRow, "kind"> & Partial<RoutineRow>,
  first: (hub: HubContext, routine: RoutineRow) => Promise<T>,
): Promise<T> {
  const { vault, actor, hubUrl } = context;
  const author = { workspace_id: actor.workspace.id, user_id: actor.user.id };
  checkWholeNames(await candidatesFor(context.db, author.workspace_id, machines), machines, own.kind);
  const webhook = notify ? await checkWebhook(context.db, actor.user, notify) : undefined;
  const routine: RoutineRow = {
    ...{ id: randomId(), ...author, name, machines, state: "active", ...(await accessOf(context)) },
    ...{ task: vault.seal(JSON.stringify(task)), hub_url: hubUrl, created: Date.now() },
    ...{ notify: webhook ? vault.seal(webhook.href) : null, notify_host: webhook?.host ?? null },
    ...{ cron: "", time_zone: "", next_at: null, planned_at: Date.now(), last_run: null, secret_hash: null },
    departed: "[]",
    ...own,
  };
  const result = await exclusively(context.db, `names ${author.user_id}`, async (db) => {
    const others = await findRows(db, "routines", { ...author, kind: own.kind });
    if (others.some((other) => other.name === name))
      throw new FarhandError(
        "conflict",
        `You have a ${own.kind} called "${name}" already. Remove it first, or choose another name.`,
      );
    if (others.length >= PER_PERSON)
      throw new FarhandError("too_large", `You can have ${PER_PERSON} ${own.kind}s in a workspace.`);
    await db.insertInto("routines").values(routine).execute();
    await recordChange({ ...context, db }, `${own.kind}s.add`, name, {
      machines,
      cron: own.cron,
      notify: webhook?.host,
    });
    return first({ ...context, db }, routine);
  });
  announceRoutine(context, author.user_id);
  return result;
}

async function list(context: CallContext, kind: Kind) {
  const { db, actor } = context;
  const rows = await findRows(db, "routines", {
    workspace_id: actor.workspace.id,
    user_id: actor.user.id,
    kind,
  });
  const describe = async (row: RoutineRow) => {
    const { name, machines, notify_host, state, cron, time_zone, next_at } = row;
    const [last] = await historyOf(db, row, 1);
    const common: Routine = {
      name,
      machines,
      notify: notify_host,
      state,
      created: isoTime(row.created),
      last: last ? describeOccurrence(last) : null,
    };
    const next = state === "active" && next_at !== null ? isoTime(next_at) : null;
    return { ...common, ...readableTask(context, row), cron, time_zone, next };
  };
  return Promise.all(rows.sort((one, other) => one.name.localeCompare(other.name)).map(describe));
}

/** One that was stored with another secret of the hub's must still be listed, so that it can be removed. */
function readableTask(hub: HubContext, routine: RoutineRow) {
  try {
    return taskOf(hub, routine);
  } catch (error) {
    if (isKind(error, "config")) return {};
    throw error;
  }
}

/** One that is resumed works with the caller's access from then on, and makes up for none of its pause. */
async function pause(
  context: CallContext,
  kind: Kind,
  { name, paused }: { name: string; paused: boolean },
): Promise<void> {
  const { id } = await requireRoutine(context.db, context.actor, kind, name);
  const access = await accessOf(context);
  await withRoutine(context, id, async ({ db }, routine) => {
    const isWorking = routine.state === "active" && (await endedAmong(db, [routine.lease_id])).length === 0;
    const now = Date.now();
    const times = kind === "schedule" && !isWorking && { next_at: dueAfter(routine)(now), planned_at: now };
    await updateRows(
      db,
      "routines",
      { id },
      paused ? { state: "paused" } : { state: "active", ...access, ...times },
    );
    await recordChange({ ...context, db }, `${kind}s.${paused ? "pause" : "resume"}`, name);
  });
}

async function history({ db, actor }: CallContext, kind: Kind, name: string) {
  return (await historyOf(db, await requireRoutine(db, actor, kind, name))).map(describeOccurrence);
}

async function remove(context: CallContext, kind: Kind, name: string): Promise<void> {
  const { id } = await requireRoutine(context.db, context.actor, kind, name);
  await withRoutine(context, id, async ({ db }) => {
    await updateRows(db, "runs", { routine_id: id, status: "running" }, { status: "stopping" });
    await deleteRows(db, "routines", { id });
    await recordChange({ ...context, db }, `${kind}s.remove`, name);
  });
}
