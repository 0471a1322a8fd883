// FORWARD
export * from "./account.ts";
