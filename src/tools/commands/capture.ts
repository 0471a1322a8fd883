import { appendFileSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";
import { clipOutput, fitsModel } from "../../agent/clip.ts";
import { messageOf } from "../../base/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { KEY_LENGTH } from "../../secrets/key-blocks.ts";
import type { Masker } from "../../secrets/masker.ts";
import { maskAroundGap } from "../output/long-output.ts";
import { NOT_UTF8, showNuls, withRemark } from "../output/text.ts";
import { Redraws } from "./redraws.ts";

/** More than a model is given, whether counted in bytes or in characters. */
const KEPT = LIMITS.toolOutputBytes;

/** A command's output in bounded memory and disk: both ends of what is unread, and its start in a file. */
export class Capture {
  private readonly decoder = new StringDecoder();
  private readonly redraws = new Redraws();
  /** The start of what is unread, as it was printed. */
  private printed = "";
  /** Both ends of what is unread, with each redrawn line in its last state. */
  private head = "";
  private tail = "";
  /** Something between the two is no longer kept. */
  private gap = false;
  /** The end of what was last taken, which may hold the name of a secret that comes next. */
  private taken = "";
  private lossy = false;
  private total = 0;
  /** Held back until it is clear that a file is needed. */
  private unsaved?: Buffer[] = [];
  private saveFailure?: string;

  constructor(
    private readonly file: string,
    private readonly masker: Masker,
  ) {}

  add(bytes: Buffer): void {
    const savable = bytes.subarray(0, Math.max(0, LIMITS.savedOutputBytes - this.total));
    this.total += bytes.length;
    if (this.unsaved) this.unsaved.push(savable);
    else this.save(savable);
    if (this.total > KEPT) this.startFile();

    const text = this.decoder.write(bytes);
    this.keep(text, text.includes("\uFFFD") && !bytes.includes("\uFFFD"));
  }

  /**
   * What has come since the last call, cut to what a model may be given. Output that fits is given exactly,
   * since a carriage return may be data. Otherwise redraws go first, so that they crowd out nothing else.
   */
  take(): string {
    const broken = this.decoder.end();
    this.keep(broken, broken !== "");
    this.keepEnds(this.redraws.flush());
    const printed = fitsModel(this.printed) ? showNuls(this.mask(this.printed)) : undefined;
    const text = printed !== undefined && fitsModel(printed) ? printed : this.shorten();
    const result = this.lossy && text.includes("\uFFFD") ? withRemark(text, NOT_UTF8) : text;
    this.taken = (this.taken + this.head + this.tail).slice(-KEY_LENGTH);
    this.printed = this.head = this.tail = "";
    this.lossy = this.gap = false;
    return result;
  }

  private keep(text: string, lossy: boolean): void {
    this.lossy ||= lossy;
    this.printed += text.slice(0, KEPT - this.printed.length);
    this.keepEnds(this.redraws.write(text));
  }

  private keepEnds(text: string): void {
    const room = KEPT - this.head.length;
    this.head += text.slice(0, room);
    this.tail += text.slice(room);
    if (this.tail.length <= 2 * KEPT) return;
    this.tail = this.tail.slice(-KEPT);
    this.gap = true;
  }

  /** Only what a model is given is masked, so a flood costs no more. The saved file is masked when it is read. */
  private mask(text: string): string {
    return this.masker.maskParts([this.taken, text])[1] ?? "";
  }

  private shorten(): string {
    const { head, tail } = this;
    const text = showNuls(this.gap ? maskAroundGap(head, tail, this.masker) : this.mask(head + tail));
    this.startFile();
    const whole = `It has ${this.total} bytes in all. ${this.whereabouts()}`;
    if (!fitsModel(text)) return clipOutput(text, whole);
    if (this.gap || !fitsModel(head + tail)) return withRemark(text, whole);
    return withRemark(text, `Colours are left out, and redrawn lines are shown as they ended. ${whole}`);
  }

  private whereabouts(): string {
    if (this.saveFailure) return `It could not be saved: ${this.saveFailure}`;
    if (this.total <= LIMITS.savedOutputBytes) return `All of it is in ${this.file}`;
    return `The first ${LIMITS.savedOutputBytes / 1_000_000} MB are in ${this.file} (for more, filter the command's output)`;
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
