// FORWARD
export * from "./jobs.ts";
