// FORWARD
export * from "./tree.ts";
