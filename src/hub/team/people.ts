// FORWARD
export * from "../admin/people.ts";
