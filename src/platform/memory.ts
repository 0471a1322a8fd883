import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

/** Left to itself, V8 keeps a quiet process's garbage for hours. This takes some tens of milliseconds. */
export function releaseMemory(): void {
  setFlagsFromString("--expose-gc");
  runInNewContext("gc()");
  // A code cache is valid only under the flags that it was saved with.
  setFlagsFromString("--no-expose-gc");
}
