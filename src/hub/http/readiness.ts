import { untilAborted } from "../../base/async.ts";
import { FarhandError } from "../../base/errors.ts";
import { readSetting } from "../store/settings.ts";
import type { Db } from "../store/tables.ts";
import type { Handlers } from "./handlers.ts";

const PATIENCE_MS = 2_000;

export const readinessRoutes: Handlers<"ready"> = {
  async ready(_input, { db, bus }) {
    if (!(await reachesDatabase(db))) throw new FarhandError("offline", "The hub can't reach its database.");
    if (!bus.isConnected) throw new FarhandError("offline", "The hub can't reach NATS.");
    return { status: "ready" };
  },
};

export function reachesDatabase(db: Db): Promise<boolean> {
  return untilAborted(readSetting(db, "id"), AbortSignal.timeout(PATIENCE_MS)).then(
    () => true,
    () => false,
  );
}
