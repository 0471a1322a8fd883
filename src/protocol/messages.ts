import { FarhandError } from "./errors.ts";
import { LIMITS } from "./limits.ts";

const TITLE_LENGTH = 80;

export function checkMessage(text: string): void {
  if (text.trim() === "") throw new FarhandError("invalid", "The message is empty.");
  if (typedCommand(text) === "") throw new FarhandError("invalid", "Type a command after the !.");
  if (text.length > LIMITS.messageBytes || new TextEncoder().encode(text).length > LIMITS.messageBytes) {
    throw new FarhandError(
      "too_large",
      "A message can hold 1 MB of text. Put the rest in a file on the machine and name the file.",
    );
  }
}

/** A message that starts with `!` is a command for the machine's shell, and no model is called. */
export function typedCommand(text: string): string | undefined {
  return text.startsWith("!") ? text.slice(1).trim() : undefined;
}

/** A session is listed under the start of its first message. */
export function titleOf(text: string): string {
  const start = text.trim().slice(0, 4 * TITLE_LENGTH);
  const characters = [...start.replace(/[\s\p{Cc}]+/gu, " ").toWellFormed()];
  return characters.length > TITLE_LENGTH
    ? `${characters.slice(0, TITLE_LENGTH - 1).join("")}…`
    : characters.join("");
}
