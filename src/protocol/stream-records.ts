import type * as z from "zod";
import { FarhandError, parse } from "../base/errors.ts";
import { LIMITS } from "./limits.ts";
import type { Sink, Source } from "./stream.ts";

// A lane of records has a line of JSON for each. It starts afresh in each stream, since records describe how things stand now.

/** Asks for each record only when the lane has room, so that a slow reader gets the latest state and no backlog. */
export function recordSource<Record>(next: (signal: AbortSignal) => Promise<Record | undefined>): Source {
  let line = new Uint8Array();
  let start = 0;
  return {
    async read(offset, signal) {
      if (offset < start + line.length) return line.subarray(offset - start);
      const record = await next(signal);
      if (record === undefined) return undefined;
      start = offset;
      line = new TextEncoder().encode(`${JSON.stringify(record)}\n`);
      return line;
    },
  };
}

export function recordSink<Record>(schema: z.ZodType<Record>, onRecord: (record: Record) => unknown): Sink {
  const decoder = new TextDecoder();
  let unfinished = "";
  return {
    async write(bytes) {
      const lines = decoder.decode(bytes, { stream: true }).split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      if (unfinished.length > LIMITS.valueLength)
        throw new FarhandError("too_large", "A record on a stream has no end.");
      for (const line of lines) await onRecord(parse(schema, JSON.parse(line), "A record on a stream"));
    },
  };
}
