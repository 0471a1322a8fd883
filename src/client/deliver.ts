// FORWARD
export * from "./connection.ts";
