import type { ProcessKind, RunningProcess } from "../protocol/processes.ts";

export const PROCESS_KINDS: Record<ProcessKind, string> = {
  exec: "exec",
  job: "chat command",
  shell: "agent's shell",
  terminal: "terminal",
  forward: "forward",
};

/** What runs, in a line. */
export function describeProcess({ command, exit_code }: RunningProcess): string {
  return exit_code === undefined ? command : `Left running by: ${command}`;
}
