import { fstatSync } from "node:fs";
import { FarhandError } from "../base/errors.ts";

type Fields = Record<string, string | number | undefined>;

export interface Log {
  /** Written only with `FARHAND_LOG_LEVEL=debug`. */
  debug(message: string, fields?: Fields): void;
  info(message: string): void;
  warn(message: string): void;
  /** For a fault in Farhand itself, so the stack is kept. */
  error(message: string, cause: unknown): void;
}

const LEVELS = ["debug", "info", "warn", "error"] as const;
type Level = (typeof LEVELS)[number];

/** syslog's numbers, which the journal takes from the start of a line. */
const PRIORITIES: Record<Level, number> = { debug: 7, info: 6, warn: 4, error: 3 };

/** Secrets to hide. No caller should log one, but an error from a library or another machine can quote one. */
const SECRETS = [/(?<=\bfh_[a-z]{1,12}_)[0-9a-f]{16,}/g, /(?<=\bBearer )\S+/gi, /(?<=:\/\/)[^\s/]+(?=@)/g];

// A log that has no room, or no reader, must not end the server.
const ignore = () => undefined;

/** One line an event, on stderr: text, or JSON with `FARHAND_LOG_FORMAT=json`. */
export function createLog(source: string): Log {
  const format = setting("FARHAND_LOG_FORMAT", ["text", "json"], "text");
  const lowest = LEVELS.indexOf(setting("FARHAND_LOG_LEVEL", LEVELS, "info"));
  const toJournal = isJournal();
  process.stderr.off("error", ignore).on("error", ignore);

  function write(level: Level, message: string, fields: Fields = {}): void {
    if (LEVELS.indexOf(level) < lowest) return;
    const time = new Date().toISOString();
    const given = Object.entries(fields).flatMap(([name, value]) =>
      value === undefined ? [] : [[name, typeof value === "string" ? scrub(value) : value] as const],
    );
    const pairs = given.map(([name, value]) => ` ${name}=${JSON.stringify(value)}`).join("");
    // The journal records the time and the level itself.
    const lead = toJournal ? "" : `${time} ${level.padEnd(5)} `;
    const line =
      format === "json"
        ? JSON.stringify({ time, level, source, message: scrub(message), ...Object.fromEntries(given) })
        : `${lead}${source}: ${scrub(message)}${pairs}`;
    process.stderr.write(`${toJournal ? `<${PRIORITIES[level]}>` : ""}${line}\n`);
  }

  return {
    debug: (message, fields) => write("debug", message, fields),
    info: (message) => write("info", message),
    warn: (message) => write("warn", message),
    error: (message, cause) =>
      write("error", message, { cause: cause instanceof Error ? cause.stack : String(cause) }),
  };
}

/** systemd names the journal's stream in a variable, which a process inherits even if its stderr goes elsewhere. */
function isJournal(): boolean {
  if (!process.env.JOURNAL_STREAM) return false;
  const { dev, ino } = fstatSync(process.stderr.fd);
  return process.env.JOURNAL_STREAM === `${dev}:${ino}`;
}

function scrub(text: string): string {
  // Names and errors from other machines must not forge a line or steer a terminal.
  const line = text.replace(/\p{Cc}+/gu, " ");
  return SECRETS.reduce((rest, secret) => rest.replace(secret, "[hidden]"), line);
}

function setting<const Word extends string>(variable: string, words: readonly Word[], usual: Word): Word {
  const given = process.env[variable] || usual;
  const word = words.find((known) => known === given);
  if (word) return word;
  throw new FarhandError("config", `${variable} must be one of ${words.join(", ")}, not "${given}".`);
}
