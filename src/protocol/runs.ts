import * as z from "zod";
import { Failure } from "../base/errors.ts";
import { MachineId, SessionId } from "../base/ids.ts";
import { type HubAccess, type HubMethod, MEMBER } from "./access.ts";
import { Upload } from "./events.ts";
import { AnswerWanted, Attempt, Target, TaskEffect } from "./fleet.ts";
import { LIMITS } from "./limits.ts";
import { Nothing } from "./nothing.ts";
import { Mode } from "./policy.ts";

/** Chosen by whoever starts the run, who can so repeat the call. It is also the end of its first sessions' ids. */
export const RunId = z.string().regex(/^[0-9a-f]{8,40}$/, "expected a run's id");

const CommandLine = z.string().min(1).max(LIMITS.commandBytes);
const Count = z.int().positive();

/** What a run does, and how. */
export const RunPlan = z.object({
  task: z.union([
    AnswerWanted.extend({
      prompt: z.string(),
      /** The caller has uploaded these to each machine's first session. */
      attachments: z.array(Upload).max(LIMITS.attachmentsPerMessage).optional(),
    }),
    z.object({ command: CommandLine }),
    /** Brings each machine to the hub's build. A machine bounds that itself, so `timeout` does not apply. */
    z.object({ upgrade: z.literal(true) }),
  ]),
  mode: Mode.optional(),
  /** Seconds for each command or question, not counting waits on a person. */
  timeout: z.number().positive().default(LIMITS.dispatchSeconds),
  parallel: Count.default(LIMITS.parallelMachines),
  /** The first stage has `canary` machines, and each later one `batch`. With neither, there is one stage. */
  canary: Count.optional(),
  batch: Count.optional(),
  /** It follows the task on each machine, and fails that machine if it fails. */
  check: CommandLine.optional(),
  /** If a stage fails, it runs on each machine that the task has run on. */
  rollback: CommandLine.optional(),
  /**
   * The caller gives each machine's command its input itself. `given`: there is some, so no command starts without it.
   * `open`: none has come yet. Absent: there is none.
   */
  input: z.enum(["open", "given"]).optional(),
  /** What started it while nobody was looking, so that it may only look. Absent: a person did. */
  unattended: z.enum(["schedule", "trigger"]).optional(),
  /** A machine that is offline gets a moment to link again, as after a restart of its daemon or its hub. */
  patient: z.boolean().optional(),
});
export type RunPlan = z.infer<typeof RunPlan>;

export const STEPS = ["task", "check", "rollback"] as const;
export type StepName = (typeof STEPS)[number];

/** To `fetch` is to ask how an earlier attempt ended, which never starts anything. */
const Intent = z.enum(["start", "fetch"]);

/** One of a run's commands on one machine. Each attempt has a session of its own. */
const Step = z.object({
  /** The latest attempt's, or the first one's if there has been none. */
  session: SessionId,
  attempts: z.int().nonnegative(),
  /** What is to be done when its turn comes. Absent: nothing. */
  due: Intent.optional(),
  /** Present from before anything is sent until the attempt has an outcome. */
  underway: z.object({ intent: Intent, since: z.number() }).optional(),
  /** The latest attempt's. */
  outcome: Attempt.optional(),
});
export type Step = z.infer<typeof Step>;

/** Where a run stands on one machine. */
export const RunTarget = Target.extend({
  name: z.string().optional(),
  /** What the attempts at the task that have ended have done. It only ever moves forward. */
  effect: TaskEffect,
  /** What the machine said beforehand of a rollout's commands. Absent: it has not been asked in this round. */
  verdict: z.object({ reached: z.boolean(), refusal: Failure.optional() }).optional(),
  /** What it is waiting for a person to give. */
  waits: z.enum(["card", "password"]).optional(),
  /** A person chose to go on without it. */
  waived: z.boolean().optional(),
  task: Step,
  check: Step.optional(),
  rollback: Step.optional(),
});
export type RunTarget = z.infer<typeof RunTarget>;

/** `stopping` still runs. The rest have ended, and all but `ok` can be retried. */
const RunStatus = z.enum(["running", "stopping", "ok", "failed", "stopped", "rolled_back"]).catch("failed");
export type RunStatus = z.infer<typeof RunStatus>;

export const RunSummary = z.object({
  id: z.string(),
  kind: z.enum(["ask", "exec", "upgrade"]),
  /** The start of the question or the command. */
  title: z.string(),
  status: RunStatus,
  started: z.string(),
  /** Null: it goes on. */
  ended: z.string().nullable(),
  machines: z.int(),
  /** How many machines have each result's `status`. */
  counts: z.record(z.string(), z.int()),
  /** The machines that wait for their password. */
  locked: z.array(Target),
});
export type RunSummary = z.infer<typeof RunSummary>;

/** A person's choices for a retry. With none, it fetches what is unknown and starts only what has never started. */
export const RetryChoices = z.object({
  /** Also run it again where it ran to its end and failed. */
  again: z.boolean().optional(),
  /** Run it again on these, whatever it may have done there. */
  rerun: z.array(MachineId).optional(),
  /** Go on without these. */
  skip: z.array(MachineId).optional(),
});
export type RetryChoices = z.infer<typeof RetryChoices>;

const OfRun = z.object({ run: RunId });
const STARTER: HubAccess = { ...MEMBER, permission: "run", audit: "by handler" };

/** A run is seen and steered only by the person who started it. */
export const RUN_METHODS = {
  /** Has the hub carry out a plan as the caller, until it ends or their access does. A repeat changes nothing. */
  "runs.start": {
    access: STARTER,
    params: OfRun.extend({
      plan: RunPlan,
      machines: z.array(MachineId).min(1).max(LIMITS.runMachines),
      /** For a run that a client of release 0.1.0 began: each machine's session, and how it ended if that is known. */
      earlier: z.array(z.object({ session: SessionId, outcome: Attempt.optional() })).optional(),
    }),
    result: Nothing,
  },
  /** Newest first, without those of schedules and triggers. Give the last one's id as `before` for the next page. */
  "runs.list": {
    access: MEMBER,
    readOnly: true,
    params: z.object({
      before: RunId.optional(),
      limit: Count.max(200).optional(),
      running: z.boolean().optional(),
    }),
    result: z.array(RunSummary),
  },
  /** The machines that have changed since `after`. Call again with `version` while it says `more`, and at each `runs.changed`. */
  "runs.read": {
    access: MEMBER,
    readOnly: true,
    params: OfRun.extend({ after: z.int().nonnegative() }),
    result: z.object({
      summary: RunSummary,
      /** Present if `after` is 0. */
      plan: RunPlan.optional(),
      rolling_back: z.boolean(),
      targets: z.array(z.object({ position: z.int(), target: RunTarget })),
      version: z.int(),
      more: z.boolean(),
    }),
  },
  /** Stops what runs and starts nothing more. Nothing is rolled back. */
  "runs.stop": { access: MEMBER, params: OfRun, result: Nothing },
  /** Takes up a run that has ended at this `version`. A repeat, or a second click, finds another version and does nothing. */
  "runs.retry": {
    access: STARTER,
    params: OfRun.extend({
      version: z.int(),
      ...RetryChoices.shape,
      /** The SHA-256 of the input that the caller has, if the run needs some. */
      input: z.string().max(64).optional(),
    }),
    result: Nothing,
  },
  /** Says that the run's input has begun to come and, with its SHA-256, that it has ended. A retry must have the same. */
  "runs.input": {
    access: MEMBER,
    params: OfRun.extend({ sha256: z.string().max(64).optional() }),
    result: Nothing,
  },
  /** Ends a machine's wait for its password: it has been given or, with `refusal`, it will not be. */
  "runs.unlock": {
    access: MEMBER,
    params: OfRun.extend({ machine: MachineId, refusal: Failure.optional() }),
    result: Nothing,
  },
} as const satisfies Record<string, HubMethod>;
