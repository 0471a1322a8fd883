// FORWARD
export * from "./sqlite.ts";
