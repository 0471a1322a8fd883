import { appendFileSync } from "node:fs";
import { clipOutput, fitsModel } from "../../agent/clip.ts";
import { messageOf } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { showNuls } from "../text.ts";

const KEPT_BYTES = LIMITS.toolOutputBytes;

/** A command's output in bounded memory and disk: both ends of what is unread, and its start in a file. */
export class Capture {
  private head = Buffer.alloc(0);
  private tail: Buffer[] = [];
  private tailBytes = 0;
  private total = 0;
  /** Held back until it is clear that a file is needed. */
  private unsaved?: Buffer[] = [];
  private saveFailure?: string;

  constructor(private readonly file: string) {}

  add(bytes: Buffer): void {
    const savable = bytes.subarray(0, Math.max(0, LIMITS.savedOutputBytes - this.total));
    this.total += bytes.length;
    if (this.unsaved) this.unsaved.push(savable);
    else this.save(savable);
    if (this.total > KEPT_BYTES) this.startFile();

    const room = KEPT_BYTES - this.head.length;
    if (room > 0) this.head = Buffer.concat([this.head, bytes.subarray(0, room)]);
    if (bytes.length > room) this.addToTail(bytes.subarray(room));
  }

  /** What has come since the last call, cut to what a model may be given. */
  take(): string {
    const text = showNuls(Buffer.concat([this.head, ...this.tail]).toString());
    this.head = Buffer.alloc(0);
    this.tail = [];
    this.tailBytes = 0;
    if (fitsModel(text)) return text;
    this.startFile();
    return clipOutput(text, `It has ${this.total} bytes in all. ${this.whereabouts()}`);
  }

  private addToTail(bytes: Buffer): void {
    this.tail.push(bytes);
    this.tailBytes += bytes.length;
    for (let [first] = this.tail; first && this.tailBytes - first.length >= KEPT_BYTES; [first] = this.tail) {
      this.tail.shift();
      this.tailBytes -= first.length;
    }
  }

  private whereabouts(): string {
    if (this.saveFailure) return `It could not be saved: ${this.saveFailure}`;
    if (this.total <= LIMITS.savedOutputBytes) return `All of it is in ${this.file}`;
    return `The first ${LIMITS.savedOutputBytes / 1_000_000} MB are in ${this.file}`;
  }

  private startFile(): void {
    if (this.unsaved) this.save(Buffer.concat(this.unsaved));
    this.unsaved = undefined;
  }

  private save(bytes: Buffer): void {
    if (bytes.length === 0 || this.saveFailure) return;
    try {
      appendFileSync(this.file, bytes, { mode: 0o600 });
    } catch (error) {
      this.saveFailure = messageOf(error);
    }
  }
}
