// FORWARD
export * from "../admin/transfer.ts";
