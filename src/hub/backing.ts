// FORWARD
export * from "./bus/open.ts";
