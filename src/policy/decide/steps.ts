// FORWARD
export * from "./verdicts.ts";
