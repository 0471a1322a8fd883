import { StringDecoder } from "node:string_decoder";
import { showNuls } from "../text.ts";

const UNTHROTTLED_BYTES = 256_000;
const SAMPLE_BYTES = 2_000;
const SAMPLE_MS = 1_000;

/** Shows output as it comes. Past a limit it shows only the latest lines each second, which bounds the log. */
export class LiveOutput {
  private readonly decoder = new StringDecoder();
  private shown = 0;
  private skipped = 0;
  private latest = Buffer.alloc(0);
  private timer?: NodeJS.Timeout;

  constructor(private readonly emit: (text: string) => void) {}

  add(bytes: Buffer): void {
    if (this.shown < UNTHROTTLED_BYTES) {
      this.shown += bytes.length;
      const text = this.decoder.write(bytes);
      if (text) this.emit(showNuls(text));
      return;
    }
    this.skipped += bytes.length;
    this.latest = Buffer.concat([this.latest, bytes.subarray(-SAMPLE_BYTES)]).subarray(-SAMPLE_BYTES);
    this.timer ??= setTimeout(() => this.showSample(), SAMPLE_MS);
  }

  stop(): void {
    clearTimeout(this.timer);
  }

  private showSample(): void {
    const unseen = this.skipped - this.latest.length;
    const gap = unseen > 0 ? `\n[${unseen} bytes not shown]\n` : "";
    this.emit(gap + showNuls(this.latest.toString()));
    this.skipped = 0;
    this.latest = Buffer.alloc(0);
    this.timer = undefined;
  }
}
