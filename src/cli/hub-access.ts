// FORWARD
export * from "./connections/hub.ts";
