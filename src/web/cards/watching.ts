import { createContext } from "react";

/** True inside a chat that is shared with the reader only to watch. */
export const Watching = createContext(false);
