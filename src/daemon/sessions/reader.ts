// FORWARD
export * from "../store/reader.ts";
