// FORWARD
export * from "./settings.ts";
