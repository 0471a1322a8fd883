import type { Handlers, MIRROR_METHODS } from "../../protocol/api.ts";
import { FarhandError } from "../../protocol/errors.ts";
import { withoutDeltas } from "../../protocol/events.ts";
import type { SessionStore } from "../sessions/store.ts";

/** Lets the hub copy the sessions that were started through it, and no others. */
export function mirrorMethods(store: SessionStore, workspace: string): Handlers<typeof MIRROR_METHODS> {
  return {
    "link.ping": () => ({}),

    "mirror.heads": ({ after = "" }) =>
      store
        .mirroredTo(workspace, after)
        .map(({ id, head, deleted }) => ({ session: id, seq: head, deleted: deleted === 1 })),

    "mirror.read"({ session, after, anchor }) {
      const row = store.find(session);
      if (row?.workspace !== workspace || row.deleted) {
        throw new FarhandError("not_found", `There is no session ${session}.`);
      }
      // A restored disk can grow a different log of the same length, so the position alone proves nothing.
      if (anchor && store.timeOf(session, anchor.seq) !== anchor.at) {
        throw new FarhandError(
          "conflict",
          `The machine's log of ${session} is not the one that the hub copied.`,
        );
      }
      return withoutDeltas(store.page(row, after));
    },
  };
}
