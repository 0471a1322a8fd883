import * as z from "zod";
import { FarhandError } from "../base/errors.ts";
import type { SessionEvent, Upload } from "./events.ts";
import { LIMITS } from "./limits.ts";

const TITLE_LENGTH = 80;

export function checkMessage(text: string, attachments = 0): void {
  if (attachments > 0 && text.startsWith("!"))
    throw new FarhandError("invalid", "A !command takes no attachments.");
  if (text.trim() === "" && attachments === 0) throw new FarhandError("invalid", "The message is empty.");
  if (typedCommand(text) === "") throw new FarhandError("invalid", "Type a command after the !.");
  if (text.length > LIMITS.messageBytes || new TextEncoder().encode(text).length > LIMITS.messageBytes) {
    throw new FarhandError(
      "too_large",
      "A message can hold 1 MB of text. Put the rest in a file on the machine and name the file.",
    );
  }
}

/** Throws if files are too many or too large. Clients check before they read them, and the machine checks again. */
export function checkAttachments(files: readonly Pick<Upload, "name" | "bytes">[]): void {
  const refuse = (what: string) => {
    throw new FarhandError(
      "too_large",
      `${what} Copy it there with "farhand connect cp", and name the path.`,
    );
  };
  const large = files.find(({ bytes }) => bytes > LIMITS.attachmentBytes);
  if (large) refuse(`${large.name} is ${formatBytes(large.bytes)}, and an attachment can be 10 MB.`);
  const total = files.reduce((sum, { bytes }) => sum + bytes, 0);
  if (total > LIMITS.messageAttachmentBytes)
    refuse(`That makes ${formatBytes(total)} of attachments, and a message can have 25 MB.`);
  if (files.length > LIMITS.attachmentsPerMessage)
    throw new FarhandError("too_large", `A message can have ${LIMITS.attachmentsPerMessage} attachments.`);
}

/** Rounds up, so that a file just past a limit never seems to be at it. */
export function formatBytes(bytes: number): string {
  if (bytes < 1_000) return `${bytes} B`;
  return bytes < 1_000_000 ? `${Math.ceil(bytes / 1_000)} kB` : `${Math.ceil(bytes / 100_000) / 10} MB`;
}

/** A message that starts with `!` is a command for the machine's shell, and no model is called. */
export function typedCommand(text: string): string | undefined {
  return text.startsWith("!") ? text.slice(1).trim() : undefined;
}

/** What a program or a model may ask. The machine would take a leading `!` for a command that a person typed. */
export const PlainPrompt = z
  .string()
  .regex(/\S/, "it is empty")
  .refine(
    (text) => typedCommand(text) === undefined,
    "a prompt can't start with !; use exec to run a command",
  );

/** Reads a command such as `/review main`. A path such as `/etc/hosts` is not one. */
export function slashCommand(text: string): { name: string; argument: string } | undefined {
  const [whole = "", name] = /^\/([\p{L}\p{N}_][\p{L}\p{N}_:.-]*)(?:\s|$)/u.exec(text) ?? [];
  return name ? { name: name.toLowerCase(), argument: text.slice(whole.length).trim() } : undefined;
}

/** How a path is written into a message. */
export function mentionOf(path: string): string {
  return /[\s#]/.test(path) ? `@"${path}"` : `@${path}`;
}

/** A session's title once this event has happened. */
export function titleAfter(title: string, event: SessionEvent): string {
  if (event.type === "title") return event.title;
  if (title || event.type !== "message") return title;
  return titleOf(event.text.trim() || event.attachments?.[0]?.name || "");
}

/** Whether an event is a second message, with which a fan-out's session becomes an ordinary chat. `title` is from before it. */
export function isFollowUp(title: string, event: SessionEvent): boolean {
  return event.type === "message" && title !== "";
}

/** A session is listed under the start of its first message. */
export function titleOf(text: string): string {
  const start = text.trim().slice(0, 4 * TITLE_LENGTH);
  const characters = [...start.replace(/[\s\p{Cc}]+/gu, " ").toWellFormed()];
  return characters.length > TITLE_LENGTH
    ? `${characters.slice(0, TITLE_LENGTH - 1).join("")}…`
    : characters.join("");
}
