import * as z from "zod";
import { Failure } from "../base/errors.ts";
import { MachineId } from "../base/ids.ts";
import { CONFINEMENTS } from "./policy.ts";

/** A machine, as far as it takes to address it and to name it. */
export const Target = z.object({ id: MachineId, hostname: z.string() });
export type Target = z.infer<typeof Target>;

/** `offline` and `skipped` were never sent. `unknown` was sent, and then contact was lost. */
const FleetStatus = z
  .enum(["ok", "failed", "denied", "timeout", "skipped", "offline", "unknown"])
  .catch("unknown");
export type FleetStatus = z.infer<typeof FleetStatus>;

const Output = z.object({
  /** Null: the command did not run to its end. */
  exit_code: z.number().nullable().optional(),
  stdout: z.string().optional(),
  stderr: z.string().optional(),
});

/** What one machine made of a question, which gives `text`, or of a command, which gives its output. */
export const FleetResult = Target.extend({
  /** Absent: it has no friendly name, or it was asked alone. */
  name: z.string().optional(),
  status: FleetStatus,
  text: z.string().optional(),
  ...Output.shape,
  /** Absent: all of the output is here. */
  truncated: z.boolean().optional(),
  confinement: z.enum(CONFINEMENTS).optional().catch(undefined),
  /** What the sandbox kept the command from, which may make its output incomplete. Absent: nothing. */
  note: z.string().optional(),
  /** The check that followed the command. Absent: none ran. */
  check: Output.extend({ status: FleetStatus }).optional(),
  error: Failure.optional(),
  /** The machine has it on record that this command was denied and never ran. Absent: it has no such record. */
  refused: z.boolean().optional(),
  /** Absent: nothing was sent. */
  session: z.string().optional(),
});
export type FleetResult = z.infer<typeof FleetResult>;
