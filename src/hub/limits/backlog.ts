import { LIMITS } from "../../protocol/limits.ts";
import type { Socket } from "../../protocol/peer.ts";
import type { Quota } from "./quota.ts";

const MAX_CALLS = 4_096;
const MAX_LENGTH = 4 * LIMITS.valueLength;

/** The calls of one socket that wait for an answer, which the hub holds in memory meanwhile. */
export class Backlog {
  private calls = 0;
  private length = 0;
  /** What has arrived since the last call, which is the most that the next can hold. */
  private arrived = 0;

  /** Make it before the socket's peer, so that it hears of each frame first. */
  constructor(
    socket: Socket,
    private readonly quota: Quota,
  ) {
    socket.addEventListener("message", ({ data }) => {
      this.arrived += (Buffer.isBuffer(data) ? data : String(data)).length;
    });
  }

  async hold<T>(answer: () => T): Promise<Awaited<T>> {
    const length = Math.min(this.arrived, LIMITS.valueLength);
    this.arrived = 0;
    if (this.calls >= MAX_CALLS || this.length + length > MAX_LENGTH) {
      const limit = this.calls >= MAX_CALLS ? `${MAX_CALLS} calls` : `${MAX_LENGTH / 2 ** 20} MiB of calls`;
      throw this.quota.refuse("backlog", `This connection has ${limit} waiting. Let some be answered first.`);
    }
    this.calls++;
    this.length += length;
    try {
      return await answer();
    } finally {
      this.calls--;
      this.length -= length;
    }
  }
}
