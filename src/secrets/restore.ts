// FORWARD
export * from "./masker.ts";
