// FORWARD
export * from "../store/session-row.ts";
