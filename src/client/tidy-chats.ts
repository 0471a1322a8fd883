// FORWARD
export * from "./session.ts";
