// A clock that a test moves by hand, for the hubs and daemons inside its own process. Vitest's fake timers would stop
// every timer, heartbeats and polls too, so only its fake date is used.
import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished, vi } from "vitest";
import { scratch } from "./scratch.ts";

export const SECOND = 1_000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const real = { setTimeout, setInterval, clearTimeout, now: performance.now.bind(performance) };

/** All the time that tests have skipped. It is never taken back, or a cache filled in one test would stay fresh in the rest. */
let skipped = 0;

/**
 * Call this before starting the servers. Until the test ends:
 * - `Date` stands still between advances, so a rule that reads it can be checked to the millisecond.
 * - `performance.now` runs on, and jumps with each advance.
 * - A timer of a minute or more fires when an advance reaches it. Shorter ones keep real time.
 *
 * Other processes keep real time, and so does a file's mtime. Make any file whose age matters before the first advance.
 */
export function startClock() {
  /** The long timers. `due` is absent once a timeout has fired. */
  const timers = new Map();

  const start = (name) =>
    function startTimer(callback, ms, ...args) {
      const timer = real[name](callback, ms, ...args);
      if (!(ms >= MINUTE)) return timer;
      const refresh = timer.refresh.bind(timer);
      const entry = {
        due: Date.now() + ms,
        fire() {
          entry.due = name === "setInterval" ? entry.due + ms : undefined;
          if (name === "setTimeout") real.clearTimeout(timer);
          callback(...args);
        },
      };
      timer.refresh = () => {
        entry.due = Date.now() + ms;
        return refresh();
      };
      timers.set(timer, entry);
      return timer;
    };

  function clear(timer) {
    timers.delete(timer);
    real.clearTimeout(timer);
  }

  function firstDue(end) {
    const due = [...timers.values()].filter(({ due }) => due <= end);
    return due.sort((one, other) => one.due - other.due)[0];
  }

  vi.setSystemTime(Date.now());
  performance.now = () => real.now() + skipped;
  for (const name of ["setTimeout", "setInterval"]) vi.stubGlobal(name, start(name));
  for (const name of ["clearTimeout", "clearInterval"]) vi.stubGlobal(name, clear);
  onTestFinished(() => {
    vi.unstubAllGlobals();
    vi.useRealTimers();
  });

  return {
    /** Fires the long timers that fall due, in order and each at its own time. */
    async advance(ms) {
      const end = Date.now() + ms;
      await settle();
      for (let next = firstDue(end); next; next = firstDue(end)) {
        moveTo(next.due);
        next.fire();
        await settle();
      }
      moveTo(end);
    },

    /** As `advance`, but the timers stand still until the last two hours. It spares a month of hourly sweeps. */
    async leap(ms) {
      const unseen = ms - 2 * HOUR;
      await settle();
      for (const timer of timers.values()) if (timer.due) timer.due += unseen;
      moveTo(Date.now() + unseen);
      await this.advance(2 * HOUR);
    },
  };
}

function moveTo(time) {
  skipped += time - Date.now();
  vi.setSystemTime(time);
}

/** Waits for work on files to end, so that a sweep has finished and set its next timer before the clock moves on. */
async function settle() {
  const isBusy = () =>
    process.getActiveResourcesInfo().some((kind) => /^(FSReq|CloseReq|Immediate)/.test(kind));
  await new Promise(setImmediate);
  while (isBusy()) await sleep(1);
}

/** A clock for processes of their own, which are given `env`. It runs on in real time from wherever it is set. */
export function startShiftedClock() {
  const file = join(scratch({ shift: "0" }), "shift");
  return {
    env: { SHIFTED_CLOCK: file, NODE_OPTIONS: `--require ${join(import.meta.dirname, "shifted-clock.cjs")}` },
    set(time) {
      writeFileSync(`${file}.new`, `${Date.parse(time) - Date.now()}`);
      renameSync(`${file}.new`, file);
    },
  };
}
