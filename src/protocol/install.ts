import * as z from "zod";

// How a hub offers its build. Machines of every age read this to upgrade themselves, so it may only be added to.

const Sha256 = z.hash("sha256");

export const OFFER_PATH = "install/build.json";

/** Each file is gzipped, and is named by the SHA-256 of what it unzips to. */
export const downloadPath = (sha256: string) => `install/${sha256}.gz`;

export const Offer = z.object({
  build: z.string().regex(/^[0-9a-f]{12}$/),
  version: z.string().max(40),
  /** A tar file of `dist/` and `node_modules/`. */
  archive: Sha256,
  /** The hub's own Node. Absent: it needs libraries that another machine may lack. */
  node: z.object({ sha256: Sha256, platform: z.string() }).optional(),
});
export type Offer = z.infer<typeof Offer>;
