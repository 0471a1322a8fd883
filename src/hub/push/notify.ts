import type { HubContext } from "../context.ts";

export interface Note {
  title: string;
  body: string;
  /** The page to open, relative to the hub's URL. */
  page: string;
  /** A later note with the same tag takes this one's place. */
  tag: string;
}

export function notify(_hub: HubContext, _to: { user: string; workspace: string }, _note: Note): void {}
