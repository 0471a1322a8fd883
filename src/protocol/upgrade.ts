import * as z from "zod";
import { Failure } from "../base/errors.ts";

/*
 * The one exchange that carries an upgrade's order and its report. It is plain HTTP and shares no schema with the link, so
 * that it reaches a daemon whose link the hub refuses. Nothing here may ever change, except by adding optional fields.
 */

export const UPGRADE_PATH = "api/v1/upgrade";

/** The command that an upgrade is judged and audited as, and that a rule can name. */
export const UPGRADE_COMMAND = "farhand connect upgrade";

export const UpgradeOrder = z.object({
  id: z.string().max(200),
  /** Who ordered it. `admin`: of the machine's workspace. */
  caller: z.object({ id: z.string(), name: z.string(), admin: z.boolean() }),
  /** The hub's own. */
  build: z.string().regex(/^[0-9a-f]{12}$/),
  version: z.string().max(40),
});
export type UpgradeOrder = z.infer<typeof UpgradeOrder>;

export const UpgradeReport = z.object({
  order: z.string().max(200),
  /** Whether the daemon was restarted for it. */
  restarted: z.boolean(),
  /** Absent: the machine runs the hub's build now. */
  error: Failure.extend({ message: z.string().max(4_000) }).optional(),
});
export type UpgradeReport = z.infer<typeof UpgradeReport>;

/** A daemon sends this when its hub nudges it, while its link is refused, and when an upgrade has ended. */
export const UpgradeCall = z.object({
  /** What it runs now. */
  build: z.string().max(64),
  version: z.string().max(40),
  report: UpgradeReport.optional(),
});
export type UpgradeCall = z.infer<typeof UpgradeCall>;

/** An order is given again until it has a report. */
export const UpgradeAnswer = z.object({ order: UpgradeOrder.optional() });
export type UpgradeAnswer = z.infer<typeof UpgradeAnswer>;
