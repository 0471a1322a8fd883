// FORWARD
export * from "./journal.ts";
