import { randomId } from "../../base/ids.ts";

let counter = 0;

/** The id and time of a new entry in a log. Ids sort by age, so pages need no sequence that hubs would have to share. */
export function newEntry(): { id: string; at: number } {
  const at = Date.now();
  counter = (counter + 1) % 36 ** 4;
  return {
    id: at.toString(36).padStart(9, "0") + counter.toString(36).padStart(4, "0") + randomId().slice(0, 8),
    at,
  };
}

export function isoTime(ms: number): string {
  return new Date(ms).toISOString();
}
