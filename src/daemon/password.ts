// FORWARD
export * from "./auth/password.ts";
