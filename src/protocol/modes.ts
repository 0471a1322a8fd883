import * as z from "zod";

/** From the least that an agent may do without asking to the most. */
export const MODES = ["plan", "manual", "edit", "auto"] as const;

// Marked pure, so that the sandbox's supervisor can be bundled without zod.
export const Mode = /* @__PURE__ */ z.enum(MODES);
export type Mode = z.infer<typeof Mode>;

/** What remote callers can reach: only the roots, or the whole machine, with a card for what is private or changed. */
export const SCOPES = ["roots", "system"] as const;
export type Scope = (typeof SCOPES)[number];
