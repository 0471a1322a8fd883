import * as z from "zod";
import { LIMITS } from "../../protocol/limits.ts";

export const CommandText = z
  .string()
  .min(1)
  .refine((text) => !text.includes("\0"), "a command can't hold a NUL")
  .refine(
    (text) => Buffer.byteLength(text) <= LIMITS.commandBytes,
    "over 120 kB; write a script and run that",
  );

export const Unconfined = z
  .boolean()
  .nullish()
  .describe(
    "Rarely needed: ask to run outside the sandbox, after a result says that the command went on without something.",
  );
