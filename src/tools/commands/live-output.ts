import { StringDecoder } from "node:string_decoder";
import type { ToolContext } from "../../agent/tool.ts";
import { KEY_LENGTH } from "../../secrets/key-blocks.ts";
import type { Masker } from "../../secrets/masker.ts";
import { MaskedStream } from "../../secrets/stream.ts";
import { showNuls } from "../output/text.ts";
import type { Job } from "./jobs.ts";

const UNTHROTTLED_BYTES = 256_000;
const SAMPLE_BYTES = 2_000;
/** How much is kept before a sample, unshown, so that secrets in the sample can be recognised. */
const CONTEXT_BYTES = KEY_LENGTH;
const SAMPLE_MS = 1_000;
/** After this long, a line that has no end yet is shown as far as it safely can be. */
const PAUSE_MS = 100;

export type Watching = Pick<ToolContext, "emit" | "masker" | "signal" | "wait">;

/** Shows a job's output live until its shell exits, the time is up, or the turn is stopped. */
export async function watchJob(
  job: Job,
  seconds: number,
  { emit, masker, signal, wait }: Watching,
): Promise<void> {
  const live = new LiveOutput(emit, masker);
  const over = new AbortController();
  const stopWaiting = () => over.abort();
  job.onOutput = (bytes) => live.add(bytes);
  signal.addEventListener("abort", stopWaiting);
  if (!signal.aborted) await Promise.race([job.exited, wait(seconds * 1000, over.signal)]);
  stopWaiting();
  signal.removeEventListener("abort", stopWaiting);
  job.onOutput = undefined;
  live.stop();
}

/** Shows output as it comes, masked. Past a limit it shows only the latest lines each second, which bounds the log. */
class LiveOutput {
  private readonly decoder = new StringDecoder();
  private readonly stream: MaskedStream;
  private readonly paused = setTimeout(() => this.show(this.stream.pause()), PAUSE_MS);
  private shown = 0;
  private skipped = 0;
  private latest: Buffer = Buffer.alloc(0);
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly emit: (text: string) => void,
    private readonly masker: Masker,
  ) {
    this.stream = new MaskedStream(masker);
  }

  add(bytes: Buffer): void {
    const kept = CONTEXT_BYTES + SAMPLE_BYTES;
    this.latest = (bytes.length >= kept ? bytes : Buffer.concat([this.latest, bytes])).subarray(-kept);
    if (this.shown < UNTHROTTLED_BYTES) {
      this.shown += bytes.length;
      this.show(this.stream.write(this.decoder.write(bytes)));
      this.paused.refresh();
      return;
    }
    this.skipped += bytes.length;
    this.timer ??= setTimeout(() => this.showSample(), SAMPLE_MS);
  }

  stop(): void {
    clearTimeout(this.paused);
    clearTimeout(this.timer);
  }

  private show(text: string): void {
    if (text) this.emit(showNuls(text));
  }

  private showSample(): void {
    const sampled = Math.min(this.skipped, SAMPLE_BYTES);
    const stream = new MaskedStream(this.masker);
    stream.write(this.latest.subarray(0, -sampled).toString());
    stream.flush();
    const gap = this.skipped > sampled ? `\n[${this.skipped - sampled} bytes not shown]\n` : "";
    this.show(gap + stream.write(this.latest.subarray(-sampled).toString()) + stream.pause());
    this.skipped = 0;
    this.timer = undefined;
  }
}
