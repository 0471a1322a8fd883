import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

/** More than a stream holds at once, so that its buffers die young. */
const SWEEP_BYTES = 3 * 1024 * 1024;
/** How far the buffers that outlive those sweeps may grow before a full collection, or by half if that is more. */
const OLD_BYTES = 8 * 1024 * 1024;
/** Past this size a heap may grow only by `GROWTH_PERCENT` between full collections. */
const LARGE_HEAP_BYTES = 64 * 1024 * 1024;
const GROWTH_PERCENT = 60;

let isGrowthBounded = false;
let collect: ((options?: { type: "minor" }) => void) | undefined;
let passed = 0;
/** The least that buffers have taken since the last full collection. */
let least = Number.POSITIVE_INFINITY;

/**
 * Counts bytes that a socket has carried, and frees their buffers every few megabytes, which takes about a millisecond.
 * Left to itself, V8 lets over 32 MiB of dead buffers gather, and the process never gives that memory back.
 */
export function countTraffic(bytes: number): void {
  passed += bytes;
  if (passed < SWEEP_BYTES) return;
  passed = 0;
  if (!collect) {
    setFlagsFromString("--expose-gc");
    collect = runInNewContext("gc");
  }
  const held = getHeapStatistics().external_memory;
  least = Math.min(least, held);
  if (held - least <= Math.max(OLD_BYTES, least / 2)) collect?.({ type: "minor" });
  else {
    least = Number.POSITIVE_INFINITY;
    collect?.();
  }
}

/**
 * On a host with much memory, V8 lets a heap grow fourfold before it collects, so a hub with 180 MiB of links would take 900.
 * A small heap is left alone, since changing a flag spoils the code cache.
 */
export function boundHeapGrowth(): void {
  if (isGrowthBounded || getHeapStatistics().used_heap_size < LARGE_HEAP_BYTES) return;
  isGrowthBounded = true;
  setFlagsFromString(`--heap-growing-percent=${GROWTH_PERCENT}`);
}
