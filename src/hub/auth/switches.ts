// FORWARD
export * from "./permissions.ts";
