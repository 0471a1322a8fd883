// FORWARD
export * from "./sensitive-paths.ts";
