import { appendFileSync, closeSync, openSync, readSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { LIMITS } from "../../protocol/limits.ts";

const CHUNK_BYTES = 256 * 1024;

export type Stream = "stdout" | "stderr";

/** Gives a function that keeps a command's output. One byte past the limit is kept, to show that there was more. */
export function outputWriter(folder: string): (stream: Stream, bytes: Buffer) => void {
  // An earlier run of it may have been stopped by its sandbox.
  for (const stream of ["stdout", "stderr"]) rmSync(join(folder, stream), { force: true });
  const written = { stdout: 0, stderr: 0 };
  return (stream, bytes) => {
    const kept = bytes.subarray(0, Math.max(0, LIMITS.execOutputBytes + 1 - written[stream]));
    if (kept.length > 0) appendFileSync(join(folder, stream), kept, { mode: 0o600 });
    written[stream] += kept.length;
  };
}

/** `more`: another read would give more now. `truncated`: there is output that no read will give. */
export function readOutput(
  folder: string,
  stream: Stream,
  offset: number,
  limit: number = LIMITS.execOutputBytes,
) {
  const path = join(folder, stream);
  const size = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
  const end = Math.min(size, limit, LIMITS.execOutputBytes);
  const bytes = Buffer.alloc(Math.max(0, Math.min(end - offset, CHUNK_BYTES)));
  if (bytes.length > 0) {
    const file = openSync(path, "r");
    readSync(file, bytes, 0, bytes.length, offset);
    closeSync(file);
  }
  return { base64: bytes.toString("base64"), more: offset + bytes.length < end, truncated: size > end };
}
