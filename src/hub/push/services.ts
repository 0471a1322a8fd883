// FORWARD
export * from "../chats/push.ts";
