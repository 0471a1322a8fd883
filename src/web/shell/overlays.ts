import { createContext } from "react";
import type { Machine } from "../../protocol/records.ts";

/** One at a time lies over the page. On a narrow screen the sidebar is one too, the `menu`. */
export type Overlay = "menu" | "add-machine" | "palette" | "shortcuts" | { newChatOn: Machine };

export const ShowOverlay = createContext<(overlay: Overlay | undefined) => void>(() => undefined);
