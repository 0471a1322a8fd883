// FORWARD
export * from "../admin/restore.ts";
