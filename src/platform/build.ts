import { join } from "node:path";
import * as z from "zod";
import { readJson } from "./files.ts";

/** What `scripts/build.js` records of a build, in its folder. An older installer reads this, so it may only be added to. */
export const Build = z.object({
  /** The start of a digest of all that follows. Two builds of one version differ in it. */
  id: z.string().regex(/^[0-9a-f]{12}$/),
  version: z.string(),
  /** The oldest Node that runs it. */
  node: z.string(),
  files: z.array(z.string()),
  /** The packages that are not bundled, for every platform, as package-lock.json pins them. */
  packages: z.array(
    z.object({
      name: z.string().regex(/^(@\w[\w.-]*\/)?\w[\w.-]*$/),
      version: z.string().regex(/^\w[\w.+-]*$/),
      integrity: z.string(),
      os: z.array(z.string()).optional(),
      cpu: z.array(z.string()).optional(),
    }),
  ),
});
export type Build = z.infer<typeof Build>;

/** The folder of the running bundle. */
export const DIST = import.meta.dirname;

export function readBuild(dist: string): Build | undefined {
  return readJson(join(dist, "build.json"), Build);
}

/** The id of the build that this process runs, whatever has been installed over it since. Empty: it runs from source. */
export const OWN_BUILD = readBuild(DIST)?.id ?? "";

/** The packages that a build needs on this platform. */
export function packagesHere({ packages }: Build): Build["packages"] {
  return packages.filter(
    ({ os, cpu }) => (os?.includes(process.platform) ?? true) && (cpu?.includes(process.arch) ?? true),
  );
}
