import * as z from "zod";
import { Failure } from "../base/errors.ts";
import { MachineId } from "../base/ids.ts";
import { answerKey, MAX_ANSWER_LENGTH } from "./answers.ts";
import { CONFINEMENTS } from "./policy.ts";

/** A machine, as far as it takes to address it and to name it. */
export const Target = z.object({ id: MachineId, hostname: z.string() });
export type Target = z.infer<typeof Target>;

/**
 * How the latest attempt went, which says nothing of earlier ones: that is `effect`'s job. Only a machine says `timeout`.
 * `unknown` was sent, and then contact was lost. `pending` and `running` are seen only while a run goes on.
 */
const FleetStatus = z
  .enum([
    "ok",
    "failed",
    "denied",
    "timeout",
    "stopped",
    "skipped",
    "offline",
    "unknown",
    "pending",
    "running",
  ])
  .catch("unknown");
export type FleetStatus = z.infer<typeof FleetStatus>;

/** `none`: it certainly never started there. `maybe`: it may have. `done`: it ran to an exit code or a reply. */
export const TASK_EFFECTS = ["none", "maybe", "done"] as const;
export const TaskEffect = z.enum(TASK_EFFECTS).catch("maybe");
export type TaskEffect = z.infer<typeof TaskEffect>;

/** A fan-out's question asks each agent for a short answer, and with `choices` for one of those. */
export const AnswerWanted = z.object({
  choices: z
    .array(z.string().trim().min(1).max(MAX_ANSWER_LENGTH))
    .min(2)
    .max(20)
    .refine(
      (all) => new Set(all.map(answerKey)).size === all.length,
      "expected choices that differ in more than case and punctuation",
    )
    .optional(),
});
export type AnswerWanted = z.infer<typeof AnswerWanted>;

const Output = z.object({
  /** Null: the command did not run to its end. */
  exit_code: z.number().nullable().optional(),
  stdout: z.string().optional(),
  stderr: z.string().optional(),
  /** Absent: all of the output is here. */
  truncated: z.boolean().optional(),
  /**
   * It is equal for two results just if all their bytes were, even past a cut, behind a mask, or not UTF-8.
   * Absent: only what is here can be compared.
   */
  digest: z.string().optional(),
});

/** A command that went with the task: its check, or its rollback. */
const SideResult = Output.extend({ status: FleetStatus });

/** What one machine made of a question, which gives `text`, or of a command, which gives its output. */
export const FleetResult = Target.extend({
  /** Absent: it has no friendly name, or it was asked alone. */
  name: z.string().optional(),
  status: FleetStatus,
  /** What all attempts together have done there. Absent: the result was stored by release 0.1.0. */
  effect: TaskEffect.optional(),
  text: z.string().optional(),
  /** The short answer that the agent submitted. Absent: it gave none. */
  answer: z.string().optional(),
  ...Output.shape,
  confinement: z.enum(CONFINEMENTS).optional().catch(undefined),
  /** What the sandbox kept the command from, which may make its output incomplete. Absent: nothing. */
  note: z.string().optional(),
  /** The check that followed the command, and the command that took it back. Absent: none ran. */
  check: SideResult.optional(),
  rollback: SideResult.optional(),
  error: Failure.optional(),
  /** The machine has it on record that this command was denied and never ran. Absent: it has no such record. */
  refused: z.boolean().optional(),
  /** Absent: nothing was sent. */
  session: z.string().optional(),
});
export type FleetResult = z.infer<typeof FleetResult>;

/** How one attempt at one command or question ended. */
export const Attempt = FleetResult.omit({
  id: true,
  hostname: true,
  name: true,
  session: true,
  check: true,
  rollback: true,
}).extend({
  effect: TaskEffect,
  /** Its words are cut or masked here, and its machine has them whole. */
  excerpt: z.boolean().optional(),
});
export type Attempt = z.infer<typeof Attempt>;
