// FORWARD
export * from "./records.ts";
