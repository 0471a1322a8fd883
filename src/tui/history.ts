import * as z from "zod";
import { readJson, writeJson } from "../platform/files.ts";

const KEPT = 100;
const MAX_LENGTH = 20_000;

/** What was sent from this account's terminals, oldest first. */
export function readHistory(file: string): string[] {
  return readJson(file, z.array(z.string())) ?? [];
}

/** As in a shell, what starts with a space is not kept. */
export function extendHistory(file: string, text: string): void {
  if (text.length > MAX_LENGTH || text.startsWith(" ")) return;
  writeJson(file, [...readHistory(file).filter((known) => known !== text), text].slice(-KEPT));
}
