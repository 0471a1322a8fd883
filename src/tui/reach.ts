// FORWARD
export type { SessionLocator, SessionRoute as Opened } from "../client/session.ts";
