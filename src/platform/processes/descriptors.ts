import type { IOType } from "node:child_process";
import { openSync } from "node:fs";

/**
 * Descriptors, by owner, that every child would inherit: node-pty opens them without close-on-exec.
 * One that is a terminal's keyboard would let a sandboxed command type into a shell that nothing confines.
 */
export const inheritable = new Map<object, number>();

let nothing: number | undefined;

/** A child's `stdio`, with /dev/null in the place of each of those. Node has no way to close them. */
export function masked(stdio: (IOType | number)[]): (IOType | number)[] {
  const all = [...stdio];
  for (const descriptor of inheritable.values()) {
    nothing ??= openSync("/dev/null", "r");
    while (all.length < descriptor) all.push("ignore");
    if (descriptor >= stdio.length) all[descriptor] = nothing;
  }
  return all;
}
