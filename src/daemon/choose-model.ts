// FORWARD
export * from "./engines/models.ts";
