import { randomId } from "../../base/ids.ts";
import type { RoutineNotice } from "../../protocol/routes/routines.ts";
import type { Parsed } from "../../protocol/routes/table.ts";
import type { Member } from "../auth/users.ts";
import { notify } from "../chats/push.ts";
import type { HubContext } from "../context/context.ts";
import { masked } from "../runs/masking.ts";
import { findRow, findRows, updateRows } from "../store/rows.ts";
import { type Db, isoTime, type Tables } from "../store/tables.ts";
import type { RoutineRow } from "./store.ts";

const PAGE = 100;
/** With its title and link, it fits the 4,000 characters that Slack shows as one message. */
const BODY_LENGTH = 3_000;

type NoticeRow = Tables["notices"];

/** Stores a notice with whatever gave rise to it. The chores then push it and post it. Call it inside `withRoutine`. */
export async function addNotice(
  { db }: HubContext,
  { id: routine_id, kind, name, workspace_id, user_id, notify: webhook, hub_url }: RoutineRow,
  {
    headline,
    body,
    run_id = null,
    session = null,
    outlasts_access = 0,
  }: { headline: string; body: string } & Partial<Pick<NoticeRow, "run_id" | "session" | "outlasts_access">>,
): Promise<void> {
  const whole = await masked(body);
  const page = session ? `chats/${session}` : run_id ? `fleet/${run_id}` : `${kind}s`;
  const { last } = await db
    .selectFrom("notices")
    .select((row) => row.fn.max("number").as("last"))
    .where("routine_id", "=", routine_id)
    .executeTakeFirstOrThrow();
  await db
    .insertInto("notices")
    .values({
      ...{ id: randomId(), workspace_id, user_id, run_id, session, page, hub_url },
      title: `${name}: ${await masked(headline)}`,
      body: whole.length > BODY_LENGTH ? `${whole.slice(0, BODY_LENGTH).toWellFormed()}…` : whole,
      ...{ routine_id, number: (last ?? 0) + 1, at: Date.now(), dismissed: 0, pushed: 0, outlasts_access },
      ...{ webhook, attempts: 0, post_at: webhook === null ? null : Date.now(), problem: null },
    })
    .execute();
}

/** Pushes each new notice once, whichever hub comes to it. */
export async function pushNotices(hub: HubContext): Promise<void> {
  for (const { id, title, body, page, user_id, workspace_id } of await findRows(hub.db, "notices", {
    pushed: 0,
  })) {
    const { numUpdatedRows } = await updateRows(hub.db, "notices", { id, pushed: 0 }, { pushed: 1 });
    if (numUpdatedRows)
      notify(hub, { user: user_id, workspace: workspace_id }, { title, body, page, tag: id });
  }
}

export async function listNotices(
  db: Db,
  { user, workspace }: Member,
  { before, all }: Parsed<"notices.list">,
) {
  const own = { user_id: user.id, workspace_id: workspace.id };
  let query = db
    .selectFrom("notices")
    .selectAll()
    .where((row) => row.and(own));
  if (!all) query = query.where("dismissed", "=", 0);
  if (before) {
    const { at = 0 } = (await findRow(db, "notices", { ...own, id: before })) ?? {};
    query = query.where((row) => row.or([row("at", "<", at), row("at", "=", at).and("id", "<", before)]));
  }
  return (await query.orderBy("at", "desc").orderBy("id", "desc").limit(PAGE).execute()).map(describeNotice);
}

export async function dismissNotices(db: Db, { user }: Member, ids: string[]): Promise<void> {
  if (ids.length > 0)
    await db
      .updateTable("notices")
      .set({ dismissed: 1 })
      .where("user_id", "=", user.id)
      .where("id", "in", ids)
      .execute();
}

function describeNotice({
  at,
  run_id,
  dismissed,
  webhook,
  post_at,
  problem,
  ...notice
}: NoticeRow): RoutineNotice {
  const status = post_at !== null ? "pending" : problem === null ? "sent" : "failed";
  return {
    ...notice,
    at: isoTime(at),
    run: run_id,
    dismissed: dismissed === 1,
    webhook: webhook ? { status, problem } : null,
  };
}
