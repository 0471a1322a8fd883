// FORWARD
export * from "./entries.ts";
