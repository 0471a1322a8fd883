// FORWARD
export * from "./find-files.ts";
