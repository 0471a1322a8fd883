// FORWARD
export * from "./launchd.ts";
