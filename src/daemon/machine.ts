// FORWARD
export * from "./machine/machine.ts";
