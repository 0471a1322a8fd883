import { messageOf } from "../../base/errors.ts";
import { parseTimetable } from "../../fleet/cron.ts";
import { checkWholeNames, parseWebhook } from "../../fleet/routine-checks.ts";
import type { Machine } from "../../protocol/records.ts";
import { ROUTINE_ROUTES, type Routine, type Schedule } from "../../protocol/routes/routines.ts";
import { checkQuestion, partsOf, type TaskDraft, taskOf } from "../fleet/draft.ts";
import { pick } from "../fleet/machine-picker.tsx";

export type Kind = "schedule" | "trigger";
export type AnyRoutine = Routine & Partial<Schedule>;

/** The usual timetables, by their cron expressions. */
export const TIMETABLES = new Map([
  ["*/5 * * * *", "Every 5 minutes"],
  ["*/15 * * * *", "Every 15 minutes"],
  ["0 * * * *", "Every hour"],
  ["0 7 * * *", "Every day at 07:00"],
  ["0 7 * * mon-fri", "Weekdays at 07:00"],
  ["0 7 * * mon", "Mondays at 07:00"],
]);

/** The form for a new schedule or trigger, as it was typed. */
export interface RoutineDraft extends TaskDraft {
  name: string;
  list: string;
  cron: string;
  time_zone: string;
  notify: string;
}
export type Problems = Partial<Record<keyof RoutineDraft, string>>;

export function newDraft(): RoutineDraft {
  const time_zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return { name: "", list: "", kind: "ask", text: "", choices: "", cron: "0 * * * *", time_zone, notify: "" };
}

interface Surroundings {
  kind: Kind;
  machines: Machine[];
  /** The names of the person's others. */
  taken: string[];
  /** The hosts at which they may name a webhook. Absent: any, or not known. */
  hosts?: string[];
}

/** What the hub would refuse, by field. The hub still checks it all. */
export function problemsOf(draft: RoutineDraft, { kind, machines, taken, hosts }: Surroundings): Problems {
  const { cron, time_zone, text } = draft;
  const isQuestion = draft.kind === "ask";
  return {
    name: nameProblem(draft.name, kind, taken),
    list: listProblem(draft.list, kind, machines),
    text: text.trim() === "" ? "Fill this in." : isQuestion ? thrownBy(() => checkQuestion(text)) : undefined,
    choices: thrownBy(() => taskOf({ ...draft, text: "" })),
    cron: thrownBy(() => parseTimetable({ cron, time_zone: "UTC" })),
    time_zone: thrownBy(() => parseTimetable({ cron: "@daily", time_zone: time_zone.trim() })),
    notify: webhookProblem(draft.notify.trim(), hosts),
  };
}

function nameProblem(typed: string, kind: Kind, taken: string[]): string | undefined {
  const { data: name } = ROUTINE_ROUTES["schedules.run"].input.shape.name.safeParse(typed);
  if (name === undefined)
    return "Use up to 63 letters, digits, dots, dashes and underscores, and start with a letter or a digit.";
  return taken.includes(name) ? `You have a ${kind} called "${name}" already.` : undefined;
}

function listProblem(list: string, kind: Kind, machines: Machine[]): string | undefined {
  if (partsOf(list).length === 0) return "Name some machines, or choose them below.";
  const picked = pick(machines, list);
  if (typeof picked === "string") return picked;
  return thrownBy(() => checkWholeNames(machines, list, kind));
}

function webhookProblem(address: string, hosts: string[] | undefined): string | undefined {
  if (address === "") return undefined;
  const problem = thrownBy(() => parseWebhook(address));
  if (problem || !hosts) return problem;
  const { host } = new URL(address);
  return hosts.includes(host) ? undefined : `An admin must first allow ${host}, in Admin → Agents.`;
}

function thrownBy(check: () => unknown): string | undefined {
  try {
    check();
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}
