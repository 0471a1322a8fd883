import { LIMITS } from "./limits.ts";
import { HEADER_BYTES, MAX_PIECE_BYTES, NO_BYTES, type StreamFrame } from "./stream-frames.ts";

/** The bounds of the socket's window. The largest stays under the backlog at which a reader counts as frozen. */
const MIN_WINDOW = 16 * 1024;
const MAX_WINDOW = LIMITS.sendQueueBytes / 2;
/** A receiver reports once this much has come, which the smallest window always allows. */
const REPORT_BYTES = MIN_WINDOW / 4;
/** How long bulk may make a frame wait in the network, beyond one round trip. */
const QUEUE_MS = 100;
/** A window that stays at its smallest for this long means that the path has become slower, so its delay is learned afresh. */
const RELEARN_MS = 10_000;
/** After a pause of this long the path may be another, so the window starts small again. */
const IDLE_MS = 1_000;
const NO_STREAM = "0".repeat(16);

interface Waiting {
  frame: StreamFrame;
  onSent?(): void;
}

/**
 * The bytes of streams that wait for one socket. What has been written to a socket can't be overtaken, so only as much
 * is written as the path delivers in a moment. Calls and notices skip this queue, and streams take turns in it.
 */
export class BulkQueue {
  /** In the order of their turns. */
  private readonly streams = new Map<string, Waiting[]>();
  /** For each frame in flight: the count of bytes that it brought `sent` to, and what was in flight with it. */
  private readonly flights: { sent: number; inFlight: number; at: number }[] = [];
  private window = MIN_WINDOW;
  private shortestTrip = Number.POSITIVE_INFINITY;
  private lastRoomy = performance.now();
  private lastUse = 0;
  private queued = 0;
  private sent = 0;
  private delivered = 0;
  private arrived = 0;
  private reported = 0;

  constructor(private readonly write: (frame: StreamFrame) => void) {}

  /** A frame that finds the queue full is dropped, and its stream then resumes as after any loss. */
  add(frame: StreamFrame, onSent?: () => void): void {
    if (this.queued > LIMITS.bulkQueueBytes) {
      onSent?.();
      return;
    }
    if (this.sent - this.delivered < REPORT_BYTES && performance.now() - this.lastUse > IDLE_MS) {
      this.window = MIN_WINDOW;
      this.shortestTrip = Number.POSITIVE_INFINITY;
    }
    const waiting = this.streams.get(frame.stream) ?? [];
    waiting.push({ frame, onSent });
    this.streams.set(frame.stream, waiting);
    this.queued += costOf(frame);
    this.flush();
  }

  drop(stream: string): void {
    for (const { frame } of this.streams.get(stream) ?? []) this.queued -= costOf(frame);
    this.streams.delete(stream);
  }

  /** Counts a frame from the other side's queue. */
  noteArrival({ bytes }: StreamFrame): void {
    this.arrived += HEADER_BYTES + bytes.length;
    if (this.arrived - this.reported < REPORT_BYTES) return;
    this.reported = this.arrived;
    this.write({ kind: "arrived", stream: NO_STREAM, lane: 0, offset: this.arrived, bytes: NO_BYTES });
  }

  /** Takes the other side's count of what has arrived. */
  noteDelivery(delivered: number): void {
    const landed = this.flights.findLastIndex(({ sent }) => sent <= delivered);
    const last = this.flights.splice(0, landed + 1).at(-1);
    if (!last) return;
    this.delivered = last.sent;
    this.lastUse = performance.now();
    this.fitWindow(last.inFlight, performance.now() - last.at);
    this.flush();
  }

  /** Moves the window to the amount that would have taken the longest trip allowed. It at most doubles in a round trip. */
  private fitWindow(inFlight: number, tripMs: number): void {
    const now = performance.now();
    const relearn = now - this.lastRoomy > RELEARN_MS && this.window === MIN_WINDOW;
    if (relearn || tripMs < this.shortestTrip) this.shortestTrip = tripMs;
    const share = (2 * this.shortestTrip + QUEUE_MS) / tripMs;
    const fitting = Math.floor(inFlight * Math.min(share, 2));
    const window = share < 1 ? Math.min(this.window, fitting) : Math.max(this.window, fitting);
    this.window = Math.min(Math.max(window, MIN_WINDOW), MAX_WINDOW);
    if (share >= 1 || this.window > MIN_WINDOW) this.lastRoomy = now;
  }

  private flush(): void {
    for (const [stream, waiting] of this.streams) {
      if (this.sent - this.delivered >= this.window) return;
      this.streams.delete(stream);
      const next = waiting[0];
      if (!next) continue;
      const { frame } = next;
      const length = Math.min(frame.bytes.length, this.window >> 2, MAX_PIECE_BYTES);
      const isLast = length === frame.bytes.length;
      if (isLast) waiting.shift();
      else next.frame = { ...frame, offset: frame.offset + length, bytes: frame.bytes.subarray(length) };
      // Setting it again puts it at the back, where this loop comes to it once more.
      if (waiting.length > 0) this.streams.set(stream, waiting);
      this.queued -= isLast ? costOf(frame) : length;
      this.sent += HEADER_BYTES + length;
      this.flights.push({ sent: this.sent, inFlight: this.sent - this.delivered, at: performance.now() });
      this.write({ ...frame, bytes: frame.bytes.subarray(0, length) });
      if (isLast) next.onSent?.();
    }
  }
}

/** About what a waiting frame takes in memory, so that many tiny ones are bounded too. */
function costOf({ bytes }: StreamFrame): number {
  return bytes.length + 256;
}
