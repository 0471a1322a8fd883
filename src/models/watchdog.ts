/** Runs work that is aborted, with `stalled()` as the reason, if it goes `ms` without calling `alive`. */
export async function withWatchdog<T>(
  { ms, signal, stalled }: { ms: number; signal: AbortSignal; stalled(): Error },
  work: (signal: AbortSignal, alive: () => void) => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  const stop = new AbortController();
  const passOn = () => stop.abort(signal.reason);
  const timer = setTimeout(() => stop.abort(stalled()), ms);
  signal.addEventListener("abort", passOn);
  try {
    return await work(stop.signal, () => timer.refresh());
  } catch (error) {
    throw stop.signal.aborted ? stop.signal.reason : error;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", passOn);
  }
}
