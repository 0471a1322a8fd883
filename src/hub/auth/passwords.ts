// FORWARD
export * from "./sign-in.ts";
