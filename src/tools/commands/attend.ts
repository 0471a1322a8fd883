import type { ToolContext } from "../../agent/tool.ts";
import { pause } from "../../base/async.ts";
import type { Job } from "./job.ts";
import { LiveOutput } from "./live-output.ts";

/** Shows a job's output live until its shell exits, the time is up, or the turn is stopped. */
export async function attend(
  job: Job,
  seconds: number,
  { emit, masker, signal }: ToolContext,
): Promise<void> {
  const live = new LiveOutput(emit, masker);
  const over = new AbortController();
  const stopWaiting = () => over.abort();
  job.onOutput = (bytes) => live.add(bytes);
  signal.addEventListener("abort", stopWaiting);
  if (!signal.aborted) await Promise.race([job.exited, pause(seconds * 1000, over.signal)]);
  stopWaiting();
  signal.removeEventListener("abort", stopWaiting);
  job.onOutput = undefined;
  live.stop();
}
