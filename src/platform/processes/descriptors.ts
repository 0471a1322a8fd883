// FORWARD
export * from "./stdio.ts";
