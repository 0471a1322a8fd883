// FORWARD
export * from "./model-info.ts";
