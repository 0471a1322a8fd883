/** Left to itself, V8 keeps a quiet process's garbage for hours. This holds the process up for about 0.1 s. */
export async function releaseMemory(): Promise<void> {
  const { Session } = await import("node:inspector/promises");
  // It is a channel inside the process, and opens no port.
  const session = new Session();
  session.connect();
  await session.post("HeapProfiler.collectGarbage").finally(() => setImmediate(() => session.disconnect()));
}
