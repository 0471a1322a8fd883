// FORWARD
export * from "./supervisor.ts";
