import * as z from "zod";

/** What a method or a route takes or gives when it has nothing to say. */
export const Nothing = z.object({});
