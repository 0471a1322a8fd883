import { join } from "node:path";
import * as z from "zod";

/*
 * The files through which a daemon and the upgrader speak. The upgrader may be root, and years older than the daemon.
 * So these may only be added to, and it looks only at whether the daemon's files exist and when they were written.
 */

/** Set for a daemon whose requests an upgrader watches. */
export const UPGRADER_VARIABLE = "FARHAND_UPGRADER";

/** `state` is the folder that holds sessions.db. */
export function upgradeFiles(state: string) {
  return {
    /** A `Pending`, from when the daemon accepts an order until the hub has its report. */
    pending: join(state, "upgrade.json"),
    /** Writing it asks the upgrader to start. */
    request: join(state, "upgrade-request"),
    /** The new build writes it once it has linked. */
    linked: join(state, "upgrade-linked"),
  };
}

export const Pending = z.object({
  order: z.string(),
  /** The id of the old build. */
  from: z.string(),
  /** When it was accepted. */
  at: z.number(),
  /** The id of the upgrader's `Progress` at that time, which is about an earlier upgrade. Absent: there was none. */
  earlier: z.string().optional(),
});
export type Pending = z.infer<typeof Pending>;

/** What the upgrader writes, in the installation's folder. */
export const Progress = z.object({
  id: z.string(),
  pid: z.number(),
  /** Whether it has stopped the old build. */
  restarted: z.boolean(),
  ended: z.boolean(),
  /** Why it failed. Absent: it has not. */
  problem: z.string().optional(),
});
export type Progress = z.infer<typeof Progress>;
