import type { DaemonParts } from "../methods.ts";

export function terminalMethods(_parts: DaemonParts) {
  return {};
}
