import { Cron } from "croner";
import { FarhandError, messageOf } from "../base/errors.ts";

const ADVICE = 'Expected five fields, as in "*/15 * * * *" or "0 7 * * mon-fri", or a word such as @daily.';

export interface Timetable {
  cron: string;
  time_zone: string;
}

/** Gives a timetable as it is stored, or throws with what is wrong with it. */
export function parseTimetable({ cron, time_zone }: Timetable): Timetable {
  const timetable = { cron: cron.trim().replace(/\s+/g, " "), time_zone: zoneCalled(time_zone) };
  const refuse = (why: string) =>
    new FarhandError("invalid", `"${timetable.cron}" is not a cron expression. ${why}`);
  // The library also takes seconds and dates.
  if (!/^(@[a-z]+|[^ :]+( [^ :]+){4})$/i.test(timetable.cron)) throw refuse(ADVICE);
  try {
    if (timesOf(timetable).nextRun()) return timetable;
  } catch (error) {
    throw refuse(`${messageOf(error).replace(/^CronPattern: |\.$/g, "")}. ${ADVICE}`);
  }
  throw new FarhandError("invalid", `"${timetable.cron}" names a day that never comes.`);
}

/** Gives a function from a moment to the first time that is due after it. */
export function dueAfter(timetable: Timetable): (moment: number) => number {
  const times = timesOf(timetable);
  return (moment) => times.nextRun(new Date(moment))?.getTime() ?? Number.MAX_SAFE_INTEGER;
}

function timesOf({ cron, time_zone }: Timetable): Cron {
  return new Cron(cron, { timezone: time_zone });
}

function zoneCalled(timeZone: string): string {
  try {
    return new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;
  } catch {
    throw new FarhandError(
      "invalid",
      `"${timeZone}" is not a time zone. Expected a name such as Europe/Berlin or UTC.`,
    );
  }
}
