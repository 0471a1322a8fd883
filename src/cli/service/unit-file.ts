// FORWARD
export * from "./systemd.ts";
