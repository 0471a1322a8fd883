// FORWARD

export type { ActorContext as Acting } from "./auth/audit.ts";
export * from "./auth/audit.ts";
