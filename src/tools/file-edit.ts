// FORWARD
export * from "./change-files.ts";
