import type { Upload } from "../protocol/events.ts";
import { slashCommand, typedCommand } from "../protocol/messages.ts";
import type { Params } from "../protocol/methods.ts";
import { type Connection, deliver } from "./connection.ts";
import type { LocalAttachment } from "./session.ts";

// Gives a person's messages back to their composer, when they stop a turn or withdraw one.

export interface Written {
  id: string;
  text: string;
  attachments?: Upload[];
}

/** Stops a turn and all that waits behind it, in one call. Gives the caller's own among `waiting` that will not run. */
export function stopAll(connection: Connection, session: string, turn: string, waiting: readonly Written[]) {
  return cancel(connection, { session, turn, queued: waiting.map(({ id }) => id) }, waiting);
}

/** Cancels one queued message. Gives it if it is the caller's own and had not started. */
export function withdraw(connection: Connection, session: string, message: Written) {
  return cancel(connection, { session, turn: message.id }, [message]);
}

async function cancel(connection: Connection, params: Params<"session.cancel">, known: readonly Written[]) {
  const { withdrawn = [] } = await deliver(connection, "session.cancel", params);
  return withdrawn.flatMap((id) => known.find((message) => message.id === id) ?? []);
}

/**
 * Several messages as one draft. `!commands` alone stay a command. In any other mix a leading space makes it plain text,
 * so that prose never reaches a shell, or becomes the argument of a `/command`.
 */
export function asOneDraft(texts: readonly string[]): string {
  const parts = texts.filter((text) => text.trim() !== "");
  if (parts.length < 2) return parts[0] ?? "";
  const commands = parts.flatMap((text) => typedCommand(text) ?? []);
  if (commands.length === parts.length) return `!${commands.join("\n")}`;
  const whole = parts.join("\n\n");
  return typedCommand(whole) !== undefined || slashCommand(whole) ? ` ${whole}` : whole;
}

/** An attachment whose bytes only the machine has. Sending it uploads nothing, and is refused if the chat there lacks it. */
export function onMachine({ id, name, bytes }: Upload): LocalAttachment {
  return { id, name, bytes, content: new Blob([]) };
}
