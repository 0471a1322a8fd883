import { ProcessTree } from "../../platform/processes/tree.ts";

/** Ends the commands of a daemon that has died. */
export async function reap(leaders: string[]): Promise<void> {
  // 0 and 1 lead the sessions of the kernel and of init.
  await new ProcessTree(leaders.map(Number).filter((pid) => pid > 1)).end();
}
