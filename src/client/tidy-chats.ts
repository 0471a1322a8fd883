import { FarhandError, isKind } from "../base/errors.ts";
import { randomId } from "../base/ids.ts";
import type { Connection } from "./connection.ts";
import { PATIENCE_MS, retryUntilDone } from "./deliver.ts";

/** `queued`: the hub has it, and passes it on when the machine is next in reach. */
export type Applied = "done" | "queued";

export function renameChat(hub: Connection, session: string, title: string): Promise<Applied> {
  const rename = { session, id: randomId(), title };
  return orQueue(hub.call("session.rename", rename), () => hub.call("chats.rename", rename));
}

export function deleteChat(hub: Connection, session: string): Promise<Applied> {
  return orQueue(hub.call("session.delete", { session }), () => hub.call("chats.delete", { session }));
}

/** A machine that has lost the session, as after a restored disk, leaves only the hub's copy to change. */
async function orQueue(direct: Promise<unknown>, queue: () => Promise<unknown>): Promise<Applied> {
  try {
    await direct;
    return "done";
  } catch (error) {
    if (!isKind(error, "offline", "lost", "not_found")) throw error;
    // If it was the window's own link that broke, the hub is out of reach until that is back.
    if (isKind(error, "lost")) await throughOutage(queue);
    else await queue();
    return "queued";
  }
}

async function throughOutage(queue: () => Promise<unknown>): Promise<void> {
  const patience = AbortSignal.timeout(PATIENCE_MS);
  await retryUntilDone(queue, patience);
  if (patience.aborted)
    throw new FarhandError(
      "lost",
      "Contact was lost before the hub confirmed this. It may have taken effect.",
    );
}
