import { FarhandError, rootCause } from "../base/errors.ts";

const MAX_BYTES = 2_000_000;
const PATIENCE_MS = 30_000;

/** One GET, bounded in size and time. It follows no redirect, because the gate judged this URL alone. */
export async function download(url: URL, signal: AbortSignal, headers: Record<string, string> = {}) {
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(new Error("no whole answer came within 30 s")), PATIENCE_MS);
  const stop = () => late.abort(signal.reason);
  signal.addEventListener("abort", stop);
  try {
    const response = await fetch(url, { headers, redirect: "manual", signal: late.signal });
    const pieces: Uint8Array[] = [];
    let size = 0;
    for await (const piece of response.body ?? []) {
      pieces.push(piece);
      size += piece.length;
      if (size > MAX_BYTES) break;
    }
    return { response, bytes: Buffer.concat(pieces).subarray(0, MAX_BYTES), cut: size > MAX_BYTES };
  } catch (error) {
    signal.throwIfAborted();
    const why = rootCause(error);
    throw new FarhandError("offline", `Could not fetch from ${url.origin}: ${why}.`, { cause: error });
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", stop);
  }
}
