// FORWARD
export * from "../store/log.ts";
