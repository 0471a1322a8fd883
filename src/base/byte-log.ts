import { Changes } from "./async.ts";
import { FarhandError } from "./errors.ts";

/** The latest part of a run of bytes that grows at its end. Offsets count from the start of the whole run. */
export class ByteLog {
  private all: Uint8Array[] = [];
  /** How many of `all` have been released. They are removed in batches, since each removal moves the rest. */
  private released = 0;
  /** Where the last read was, so that reading on costs no search. */
  private cursor = { index: 0, offset: 0 };
  private readonly changes = new Changes();
  /** The offset past the last byte. */
  end: number;
  /** No more bytes will come. */
  finished = false;
  private failure?: unknown;

  /** `start` is the offset of the first byte that is still held. */
  constructor(public start = 0) {
    this.end = start;
    this.cursor.offset = start;
  }

  get held(): number {
    return this.end - this.start;
  }

  append(bytes: Uint8Array): void {
    if (bytes.length === 0 || this.finished) return;
    this.all.push(bytes);
    this.end += bytes.length;
    this.changes.notify();
  }

  /** With an error, a read at the end throws it, so that bytes which were cut short are not taken for the whole. */
  finish(error?: unknown): void {
    if (this.finished) return;
    this.finished = true;
    this.failure = error;
    this.changes.notify();
  }

  /** The bytes at this offset, up to the end of the piece that they came in. Undefined: none has come yet. */
  peek(offset: number): Uint8Array | undefined {
    if (offset < this.start) throw new FarhandError("not_found", "The start of this is no longer kept.");
    if (offset < this.cursor.offset) this.cursor = { index: this.released, offset: this.start };
    const { cursor, all: pieces } = this;
    for (let piece = pieces[cursor.index]; piece; piece = pieces[++cursor.index]) {
      if (offset < cursor.offset + piece.length) return piece.subarray(offset - cursor.offset);
      cursor.offset += piece.length;
    }
    return undefined;
  }

  /** Waits for the bytes at this offset. Undefined: there will be none. */
  async read(offset: number, signal?: AbortSignal): Promise<Uint8Array | undefined> {
    await this.changes.until(() => offset < this.end || this.finished, signal);
    const bytes = this.peek(offset);
    if (!bytes && this.failure) throw this.failure;
    return bytes;
  }

  /** Forgets the bytes before this offset. */
  release(offset: number): void {
    const pieces = this.all;
    for (let piece = pieces[this.released]; piece && this.start < offset; piece = pieces[this.released]) {
      const dropped = Math.min(piece.length, offset - this.start);
      this.start += dropped;
      pieces[this.released] = dropped < piece.length ? piece.subarray(dropped) : EMPTY;
      if (dropped === piece.length) this.released++;
    }
    if (this.released > pieces.length / 2) {
      this.all = pieces.slice(this.released);
      this.released = 0;
    }
    this.cursor = { index: this.released, offset: this.start };
    this.changes.notify();
  }

  /** All that is held. */
  pieces(): Uint8Array[] {
    return this.all.slice(this.released);
  }

  untilReleased(offset: number): Promise<void> {
    return this.changes.until(() => this.start >= offset);
  }

  /** Waits until fewer than this many bytes are held, or no more will come. */
  untilUnder(bytes: number): Promise<void> {
    return this.changes.until(() => this.held < bytes || this.finished);
  }
}

const EMPTY = new Uint8Array();
