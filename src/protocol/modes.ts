// FORWARD
export * from "./policy.ts";
