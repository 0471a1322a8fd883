// FORWARD
export { Attachment, Mention, Upload } from "./events.ts";
export { checkAttachments, formatBytes } from "./messages.ts";
