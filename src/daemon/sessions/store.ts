// FORWARD
export * from "../store/store.ts";
