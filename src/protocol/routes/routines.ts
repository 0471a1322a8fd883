import * as z from "zod";
import { AnswerWanted } from "../fleet.ts";
import { LIMITS } from "../limits.ts";
import { PlainPrompt } from "../messages.ts";
import { Id, route } from "./route.ts";

// A routine is a schedule or a trigger: a task that the hub starts for its author while nobody is looking.

const Name = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^[a-z0-9][a-z0-9_.-]{0,62}$/, "expected up to 63 letters, digits, dots, dashes and underscores");
const Named = z.object({ name: Name });

const NewRoutine = Named.extend({
  machines: z.string().trim().min(1).describe("Whole names, globs and labels. They are looked up each time."),
  notify: z.string().trim().max(2_000).optional().describe("A webhook of Slack's or Mattermost's"),
});
const Prompt = PlainPrompt.max(20_000);

/** `ended`: its author's access has, or the hub was restored from a backup. To resume it gives it the caller's. */
const RoutineState = z.enum(["active", "paused", "ended"]).catch("paused");

export const Occurrence = z.object({
  at: z.string(),
  /**
   * `same` and `changed` compare a schedule's run with the one before, and `done` is a trigger's.
   * The last five started no run, except a trigger's `failed`. `skipped`: the one before was still going.
   */
  status: z
    .enum([
      "running",
      "same",
      "changed",
      "done",
      "stopped",
      "missed",
      "skipped",
      "failed",
      "unmatched",
      "capped",
    ])
    .catch("failed"),
  /** How many times or alerts it stands for. */
  count: z.int(),
  /** The alert, or why nothing ran. */
  detail: z.string(),
  /** Null: none began, or it is no longer kept. */
  run: z.string().nullable(),
});
export type Occurrence = z.infer<typeof Occurrence>;

const Routine = Named.extend({
  machines: z.string(),
  prompt: z.string().optional(),
  /** The host of its webhook, since the rest of that address is a secret. Null: it has none. */
  notify: z.string().nullable(),
  state: RoutineState,
  created: z.string(),
  last: Occurrence.nullable(),
});
export type Routine = z.infer<typeof Routine>;

export const Schedule = Routine.extend({
  ...AnswerWanted.shape,
  command: z.string().optional(),
  cron: z.string(),
  time_zone: z.string(),
  /** Null: it is not active. */
  next: z.string().nullable(),
});
export type Schedule = z.infer<typeof Schedule>;

export const RoutineNotice = z.object({
  id: z.string(),
  at: z.string(),
  title: z.string(),
  /** Plain text, masked. */
  body: z.string(),
  /** The page that it is about, relative to the hub's URL. */
  page: z.string(),
  run: z.string().nullable(),
  /** The chat of a trigger's finding, in which the person can go on. */
  session: z.string().nullable(),
  dismissed: z.boolean(),
  /** Null: it has no webhook. */
  webhook: z
    .object({ status: z.enum(["pending", "sent", "failed"]), problem: z.string().nullable() })
    .nullable(),
});
export type RoutineNotice = z.infer<typeof RoutineNotice>;

const Pausing = Named.extend({ paused: z.boolean() });
const OfRun = z.object({ run: z.string() });

export const ROUTINE_ROUTES = {
  "schedules.list": route("GET", "api/v1/schedules", "person", {
    summary: "List your schedules",
    output: z.array(Schedule),
  }),
  "schedules.add": route("POST", "api/v1/schedules", "runner", {
    summary: "Add a schedule, with a prompt or a command, and start the run that tries it",
    input: NewRoutine.extend({
      ...AnswerWanted.shape,
      prompt: Prompt.optional(),
      command: z.string().regex(/\S/, "it is empty").max(LIMITS.commandBytes).optional(),
      cron: z.string().max(200),
      time_zone: z.string().trim().max(100).default("UTC"),
    }),
    output: OfRun.extend({ next: z.string() }),
  }),
  "schedules.update": route("PATCH", "api/v1/schedules/:name", "runner", {
    summary: "Pause or resume a schedule",
    input: Pausing,
  }),
  "schedules.run": route("POST", "api/v1/schedules/:name/run", "runner", {
    summary: "Run a schedule now, notices included",
    input: Named,
    output: OfRun,
  }),
  "schedules.history": route("GET", "api/v1/schedules/:name/history", "person", {
    summary: "List a schedule's latest occurrences, newest first",
    input: Named,
    output: z.array(Occurrence),
  }),
  "schedules.remove": route("DELETE", "api/v1/schedules/:name", "person", {
    summary: "Remove a schedule",
    input: Named,
  }),

  "triggers.list": route("GET", "api/v1/triggers", "person", {
    summary: "List your triggers",
    output: z.array(Routine),
  }),
  "triggers.add": route("POST", "api/v1/triggers", "runner", {
    summary: "Add a trigger. Its secret URL is given only now.",
    input: NewRoutine.extend({ prompt: Prompt }),
    output: z.object({ url: z.string() }),
  }),
  "triggers.update": route("PATCH", "api/v1/triggers/:name", "runner", {
    summary: "Pause or resume a trigger",
    input: Pausing,
  }),
  "triggers.history": route("GET", "api/v1/triggers/:name/history", "person", {
    summary: "List what a trigger has lately been sent, newest first",
    input: Named,
    output: z.array(Occurrence),
  }),
  "triggers.remove": route("DELETE", "api/v1/triggers/:name", "person", {
    summary: "Remove a trigger, and so end its URL",
    input: Named,
  }),
  "triggers.fire": route("POST", "api/v1/hooks/:secret", "anyone", {
    summary:
      "Take a webhook of Alertmanager's or Grafana's, or any JSON, and count what became of its alerts",
    input: z.object({ secret: Id }),
    output: z.object({ started: z.int(), repeated: z.int(), unmatched: z.int(), capped: z.int() }),
  }),

  "notices.list": route("GET", "api/v1/notices", "person", {
    summary: "List what your schedules and triggers have told you, newest first, 100 at a time",
    input: z.object({
      before: Id.optional().describe("The last id of the page before"),
      all: z.stringbool().or(z.boolean()).optional().describe("Also those that you have dismissed"),
    }),
    output: z.array(RoutineNotice),
  }),
  "notices.dismiss": route("POST", "api/v1/notices/dismiss", "person", {
    summary: "Take notices out of your inbox",
    input: z.object({ ids: z.array(Id).max(500) }),
  }),

  "webhooks.hosts": route("GET", "api/v1/webhook-hosts", "person", {
    summary: "List the hosts at which anyone may name a webhook",
    output: z.object({ hosts: z.array(z.string()) }),
  }),
  "webhooks.allow": route("PUT", "api/v1/admin/webhook-hosts", "admin", {
    summary: "Set those hosts",
    input: z.object({ hosts: z.array(z.string().max(300)).max(100) }),
  }),
};
