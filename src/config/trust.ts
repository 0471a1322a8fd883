import * as z from "zod";
import { readJson, writeJson } from "../platform/files.ts";
import type { Paths } from "./paths.ts";

const Trusted = z.looseObject({ directories: z.array(z.string()) });

/** The real paths of the trusted directories. Each covers its subfolders. */
export function trustedDirectories(paths: Paths): string[] {
  return readJson(paths.trusted, Trusted)?.directories ?? [];
}

export function setTrust(paths: Paths, directory: string, trusted: boolean): void {
  const others = trustedDirectories(paths).filter((known) => known !== directory);
  writeJson(paths.trusted, { directories: trusted ? [...others, directory] : others });
}
