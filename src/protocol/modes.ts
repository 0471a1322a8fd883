import * as z from "zod";

/** From the least that an agent may do without asking to the most. */
export const MODES = ["plan", "manual", "edit", "auto"] as const;

export const Mode = z.enum(MODES);
export type Mode = z.infer<typeof Mode>;
