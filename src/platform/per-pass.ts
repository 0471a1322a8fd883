/** One call can need the same file many times. This reads it once, and forgets it before the next I/O event. */
export function oncePerPass<T>(read: () => T): () => T {
  let kept: { value: T } | undefined;
  const forget = () => {
    kept = undefined;
  };
  return () => {
    if (kept) return kept.value;
    kept = { value: read() };
    // A tick that is queued from a microtask runs after the last of them.
    queueMicrotask(() => process.nextTick(forget));
    return kept.value;
  };
}
