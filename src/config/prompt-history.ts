import * as z from "zod";
import { readJson, writeJson } from "../platform/files.ts";

const KEPT = 100;
const MAX_LENGTH = 20_000;

/** 0.1.0 stored only the text. */
const Entry = z.union([
  z.object({ text: z.string(), session: z.string() }),
  z.string().transform((text) => ({ text, session: "" })),
]);

function readEntries(file: string) {
  return readJson(file, z.array(Entry)) ?? [];
}

/** What was sent from this account's terminals, oldest first. */
export function readHistory(file: string): string[] {
  return readEntries(file).map(({ text }) => text);
}

/** As in a shell, what starts with a space is not kept. */
export function extendHistory(file: string, session: string, text: string): void {
  if (text.length > MAX_LENGTH || text.startsWith(" ")) return;
  const others = readEntries(file).filter((entry) => entry.text !== text);
  writeJson(file, [...others, { text, session }].slice(-KEPT));
}

export function removeFromHistory(file: string, session: string): void {
  const entries = readEntries(file);
  const others = entries.filter((entry) => entry.session !== session);
  if (others.length < entries.length) writeJson(file, others);
}
