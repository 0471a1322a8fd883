// FORWARD
export * from "./model.ts";
