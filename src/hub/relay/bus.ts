// FORWARD
export * from "../bus/bus.ts";
