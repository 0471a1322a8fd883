import { Readable } from "node:stream";
import { timelinePages } from "../../client/timeline.ts";
import { PAGE_ROWS } from "../../protocol/timeline.ts";
import { requireCredential } from "../auth/credentials.ts";
import { requireAgents, requirePermission } from "../auth/permissions.ts";
import { principalOf } from "../auth/principal.ts";
import type { HandlersOf } from "../http/handlers.ts";
import { timelineCsv } from "../timeline/csv.ts";
import { gatherTimeline } from "../timeline/gather.ts";

export const timelineRoutes: HandlersOf<"timeline."> = {
  "timeline.read": (query, context) => gatherTimeline(context, query),
  "timeline.search": (query, context) => gatherTimeline(context, query),

  /** The first page is read before the answer begins, so that a mistake gets its status. A later failure breaks the download. */
  async "timeline.csv"(filters, context) {
    const { db, reply } = context;
    const query = { ...filters, limit: PAGE_ROWS };
    const first = await gatherTimeline(context, query);
    const pages = timelinePages(async (cursor) => {
      if (!cursor) return first;
      // A download can be slow, and the caller's rights can end during it.
      await requireCredential(db, context.actor.credential.hash);
      const actor = await principalOf(db, context.actor);
      await requireAgents(db);
      await requirePermission(db, actor, "run");
      return gatherTimeline({ ...context, actor }, { ...query, cursor });
    });
    void reply
      .type("text/csv; charset=utf-8")
      .header("content-disposition", 'attachment; filename="farhand-timeline.csv"')
      .send(Readable.from(timelineCsv(pages), { objectMode: false }));
  },
};
