// FORWARD
export * from "./turn.ts";
