import { randomBytes } from "node:crypto";
import * as z from "zod";
import { readOrCreateJson } from "../platform/files.ts";
import { Masker } from "../secrets/masker.ts";
import type { Paths } from "./paths.ts";

const MaskKey = z.object({ key: z.string() });

/** The machine's masker. Its key is stored, so that a mask means the same after a restart, and no hub ever sees it. */
export function machineMasker(paths: Paths): Masker {
  return new Masker(
    readOrCreateJson(paths.maskKey, MaskKey, () => ({ key: randomBytes(32).toString("hex") })).key,
  );
}
