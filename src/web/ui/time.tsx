import { useSyncExternalStore } from "react";
import { timeAgo } from "../../base/time.ts";
import { momentOf } from "./format.ts";

const TICK_MS = 10_000;

function everyTick(listener: () => void): () => void {
  const timer = setInterval(listener, TICK_MS);
  return () => clearInterval(timer);
}

/** A time in words, which keep up with the clock even when nothing else on the page changes. Its tooltip is exact. */
function Time({ time, words }: { time: string | number; words(): string }) {
  const date = new Date(time);
  return (
    <time
      dateTime={date.toJSON()}
      title={date.toLocaleString(undefined, { dateStyle: "full", timeStyle: "long" })}
    >
      {useSyncExternalStore(everyTick, words)}
    </time>
  );
}

/** For when it matters how long ago: "5 minutes ago". */
export function Ago({ time }: { time: string | number }) {
  return <Time time={time} words={() => timeAgo(time)} />;
}

/** For when the time of day matters: "yesterday, 9:05 AM". */
export function Moment({ time, seconds }: { time: string | number; seconds?: boolean }) {
  return <Time time={time} words={() => momentOf(time, { seconds })} />;
}
