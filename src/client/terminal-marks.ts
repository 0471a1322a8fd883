// FORWARD
export * from "./terminal-sequences.ts";
