import { appendFileSync, closeSync, openSync, readSync, rmSync } from "node:fs";
import { join } from "node:path";
import { StringDecoder } from "node:string_decoder";
import { LIMITS } from "../../protocol/limits.ts";
import type { Masker } from "../../secrets/masker.ts";
import { MaskedStream } from "../../secrets/stream.ts";
import { sizeOf } from "../machine/disk.ts";

const CHUNK_BYTES = 256 * 1024;

type Stream = "stdout" | "stderr";

/** Gives a function that keeps a command's output. One byte past the limit is kept, to show that there was more. */
export function outputWriter(folder: string): (stream: Stream, bytes: Buffer) => void {
  // An earlier run of the command, which its sandbox stopped, may have left output.
  for (const stream of ["stdout", "stderr"]) rmSync(join(folder, stream), { force: true });
  const written = { stdout: 0, stderr: 0 };
  return (stream, bytes) => {
    const kept = bytes.subarray(0, Math.max(0, LIMITS.execOutputBytes + 1 - written[stream]));
    if (kept.length > 0) appendFileSync(join(folder, stream), kept, { mode: 0o600 });
    written[stream] += kept.length;
  };
}

type Writer = ReturnType<typeof outputWriter>;

/** Masks output that a model will read. `end` passes on what was held back. */
export function maskingWriter(keep: Writer, masker: Masker): { write: Writer; end(): void } {
  const start = () => ({ decoder: new StringDecoder(), masked: new MaskedStream(masker), length: 0 });
  const streams = { stdout: start(), stderr: start() };
  return {
    write(stream, bytes) {
      const state = streams[stream];
      // A model is given no more than this, and masking the rest of a flood would only take time.
      if (state.length > LIMITS.fleetOutputBytes) return;
      const masked = Buffer.from(state.masked.write(state.decoder.write(bytes)));
      state.length += masked.length;
      keep(stream, masked);
    },
    end() {
      for (const stream of ["stdout", "stderr"] as const) {
        const { decoder, masked, length } = streams[stream];
        if (length <= LIMITS.fleetOutputBytes)
          keep(stream, Buffer.from(masked.write(decoder.end()) + masked.flush()));
      }
    },
  };
}

/** Reads a piece of a command's output. `more`: another read would give more now. `truncated`: there is output that no read will give. */
export function readOutput(
  folder: string,
  stream: Stream,
  offset: number,
  limit: number = LIMITS.execOutputBytes,
) {
  const path = join(folder, stream);
  const size = sizeOf(path);
  const end = Math.min(size, limit, LIMITS.execOutputBytes);
  const bytes = Buffer.alloc(Math.max(0, Math.min(end - offset, CHUNK_BYTES)));
  if (bytes.length > 0) {
    const file = openSync(path, "r");
    readSync(file, bytes, 0, bytes.length, offset);
    closeSync(file);
  }
  return { base64: bytes.toString("base64"), more: offset + bytes.length < end, truncated: size > end };
}
