// FORWARD
export * from "../provider.ts";
