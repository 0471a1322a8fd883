import { existsSync, readdirSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { StringDecoder } from "node:string_decoder";
import { unlessGone } from "../../platform/files.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Source } from "../../protocol/stream.ts";
import { MAX_PIECE_BYTES } from "../../protocol/stream-frames.ts";
import type { Masker } from "../../secrets/masker.ts";
import { MaskedStream } from "../../secrets/stream.ts";
import { sizeOf } from "../machine/disk.ts";
import type { KeptOutput } from "./kept-output.ts";
import type { Output } from "./process.ts";

export const OUTPUTS = ["stdout", "stderr"] as const;
export type OutputName = (typeof OUTPUTS)[number];

/** One output of a command, as far as it is on disk. The file `stdout.N` starts at offset N, and `stdout` at 0. */
export class OutputFile implements Source {
  constructor(
    private readonly folder: string,
    private readonly name: OutputName,
    private readonly keptOutput: KeptOutput,
  ) {}

  /** The offset past its last byte. */
  get end(): number {
    const found = this.find();
    return found ? found.start + sizeOf(found.path) : 0;
  }

  async read(offset: number): Promise<Uint8Array | undefined> {
    const found = this.find();
    const file = found && offset >= found.start && (await open(found.path).catch(unlessGone));
    if (!file) return undefined;
    const buffer = Buffer.allocUnsafe(MAX_PIECE_BYTES);
    const { bytesRead } = await file
      .read({ buffer, position: offset - found.start })
      .finally(() => file.close());
    return bytesRead > 0 ? buffer.subarray(0, bytesRead) : undefined;
  }

  /** Gives a function that adds bytes, from this offset on, for as long as they can be kept. */
  writerFrom(offset: number): (bytes: Uint8Array) => void {
    if (offset > this.end) this.remove();
    const found = this.find() ?? {
      start: offset,
      path: join(this.folder, offset ? `${this.name}.${offset}` : this.name),
    };
    const { path, start } = found;
    let at = offset - start;
    return (bytes) => {
      try {
        if (at + bytes.length <= LIMITS.unreadOutputBytes) this.keptOutput.append(path, at, bytes);
      } catch {
        // A reader gets what was kept, and is told that there was more.
      }
      at += bytes.length;
    };
  }

  remove(): void {
    const found = this.find();
    if (found) this.keptOutput.remove(found.path);
  }

  private find(): { path: string; start: number } | undefined {
    const names = existsSync(this.folder) ? readdirSync(this.folder) : [];
    const name = names.find((name) => name.split(".")[0] === this.name);
    return name === undefined
      ? undefined
      : { path: join(this.folder, name), start: Number(name.split(".")[1] ?? 0) };
  }
}

/** One output of a command whose caller takes it as it comes. A slow caller holds the command back, and an absent one does not. */
export class LiveOutput implements Source {
  private spilling?: AbortController;
  /** Its caller can't be given all of it any more. */
  private broken = false;

  constructor(
    private readonly output: Output,
    private readonly file: OutputFile,
  ) {}

  async read(offset: number, signal: AbortSignal): Promise<Uint8Array | undefined> {
    if (!this.broken) this.spilling?.abort();
    if (offset >= this.output.start && !this.broken) return this.output.read(offset, signal);
    const bytes = await this.file.read(offset);
    this.broken ||= !bytes;
    if (this.broken) void this.spill();
    return bytes;
  }

  release(offset: number): void {
    this.output.release(offset);
  }

  /** Moves the output to disk until a caller reads again. Resolves then, or at the output's end. */
  async spill(): Promise<void> {
    if (this.spilling?.signal.aborted === false) return;
    const { output } = this;
    this.spilling = new AbortController();
    const { signal } = this.spilling;
    const write = this.broken ? undefined : this.file.writerFrom(output.start);
    for (;;) {
      const bytes = await output.read(output.start, signal).catch(() => undefined);
      if (!bytes || signal.aborted) return;
      write?.(bytes);
      output.release(output.start + bytes.length);
    }
  }
}

/** The start of an output that has ended, and how many bytes the whole had. With a `masker`, it is for a model to read. */
export function startOf(
  output: Output,
  surplus: number,
  masker?: Masker,
): { bytes: Buffer; printed: number } {
  const raw = Buffer.concat(output.pieces());
  if (!masker) return { bytes: raw, printed: raw.length + surplus };
  const [decoder, masked] = [new StringDecoder(), new MaskedStream(masker)];
  // Where the output is cut, what the masker holds back may be the start of a secret.
  const text =
    masked.write(decoder.write(raw)) + (surplus > 0 ? "" : masked.write(decoder.end()) + masked.flush());
  const bytes = Buffer.from(text);
  return { bytes, printed: bytes.length + surplus };
}

/** The start of an output as masked text. `isWhole`: that is all of it, as it was printed. */
export function excerptOf(
  start: Uint8Array,
  printed: number,
  masker: Masker,
): { text: string; isWhole: boolean } {
  const read = start.subarray(0, 4 * LIMITS.excerptBytes);
  const raw = new TextDecoder("utf-8", { ignoreBOM: true }).decode(read);
  const masked = new MaskedStream(masker);
  const all = masked.write(raw) + (read.length < printed ? "" : masked.flush());
  const text = all.slice(0, LIMITS.excerptBytes).toWellFormed();
  return { text, isWhole: read.length === printed && text === raw };
}
