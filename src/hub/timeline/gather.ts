import { inParallel } from "../../base/async.ts";
import { nameOf } from "../../protocol/records.ts";
import type { Output, Parsed } from "../../protocol/routes/table.ts";
import { type CallRange, compareIn, type TimelineRow } from "../../protocol/timeline.ts";
import type { CallContext } from "../auth/principal.ts";
import { isoTime } from "../store/tables.ts";
import { type Source, sourcesFor } from "./sources.ts";

const MACHINES_AT_ONCE = 1_000;
/** A page costs a call to every machine, so one person may have only so many gathered at once. */
const PAGES_PER_PERSON = 8;

const gathering = new Map<string, number>();

/** One page of the fleet's timeline, as the caller may see it. The hub keeps nothing between pages. */
export async function gatherTimeline(
  context: CallContext,
  query: Parsed<"timeline.read">,
): Promise<Output<"timeline.read">> {
  const person = context.actor.user.id;
  const pages = gathering.get(person) ?? 0;
  if (pages >= PAGES_PER_PERSON)
    throw context.quota.refuse(
      "requests",
      `You are waiting for ${pages} timelines already. Try again shortly.`,
    );
  gathering.set(person, pages + 1);
  try {
    const sources = await sourcesFor(context, query.machines);
    const found = await firstRows(sources, rangeOf(query));
    const rows = found.slice(0, query.limit);
    const missing = sources.flatMap((source) => source.missing ?? []);
    missing.sort((a, b) => nameOf(a).localeCompare(nameOf(b), "en", { numeric: true }));
    return { rows, missing, next: found.length > rows.length ? rows.at(-1)?.id : undefined };
  } finally {
    const left = (gathering.get(person) ?? 0) - 1;
    if (left > 0) gathering.set(person, left);
    else gathering.delete(person);
  }
}

/** One row more than is wanted shows whether there is another page. */
function rangeOf({ since, until, user, tool, order, cursor, limit }: Parsed<"timeline.read">): CallRange {
  const after = since && isoTime(Date.parse(since));
  const before = until && isoTime(Math.min(Date.parse(until) + 1, Date.UTC(9999, 0)));
  const range = { after, before, user: user?.trim(), tool: tool?.trim(), order, limit: limit + 1 };
  return cursor ? past(range, cursor) : range;
}

/** What is left of a range once the row with this id has been passed. */
function past(range: CallRange, id: string): CallRange {
  const bound = range.order === "oldest" ? "after" : "before";
  const start = range[bound];
  return start && compareIn(range.order, id, start) < 0 ? range : { ...range, [bound]: id };
}

/**
 * Merges the sources' rows, and gives the first `limit`. Each round shares out twice that many, and asks again only the
 * sources whose whole share got in. So a round is about as large for a thousand machines as for two, and at least
 * half of its sources drop out.
 */
export async function firstRows(sources: Pick<Source, "read">[], whole: CallRange): Promise<TimelineRow[]> {
  const { order, limit } = whole;
  const first = (rows: TimelineRow[], count: number) =>
    rows.sort((a, b) => compareIn(order, a.id, b.id)).slice(0, count);
  let rows: TimelineRow[] = [];
  let open = sources.map((source) => ({ source, range: whole }));
  while (open.length > 0) {
    const share = Math.min(limit, Math.ceil((2 * limit) / open.length));
    const unfinished: ((typeof open)[number] & { last: string })[] = [];
    await inParallel(open, MACHINES_AT_ONCE, async ({ source, range }) => {
      const given = first(await source.read({ ...range, limit: share }), share);
      rows.push(...given);
      const last = given[share - 1]?.id;
      if (last) unfinished.push({ source, range: past(range, last), last });
    });
    rows = first(rows, limit);
    const end = rows[limit - 1]?.id;
    open = unfinished.filter(({ last }) => end === undefined || compareIn(order, last, end) < 0);
  }
  return rows;
}
