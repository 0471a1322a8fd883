import { useEffect } from "react";
import { useLocation } from "wouter";
import type { Overlay } from "../shell/overlays.ts";

export const MODIFIER = /Mac|iP/.test(navigator.userAgent) ? "⌘" : "Ctrl";

/** Each opens with G and then its letter. */
export const PLACES = [
  { name: "Inbox", href: "/inbox", letter: "i" },
  { name: "Machines", href: "/machines", letter: "m" },
  { name: "Fleet", href: "/fleet", letter: "f" },
] as const;

const SEQUENCE_MS = 1_500;

export function useShortcuts(show: (overlay: Overlay) => void): void {
  const [, navigate] = useLocation();
  useEffect(() => {
    let pressedG = Number.NEGATIVE_INFINITY;
    function onKeyDown(event: KeyboardEvent) {
      const { key, ctrlKey, metaKey, altKey, timeStamp } = event;
      const within = (selector: string) =>
        event.target instanceof Element && event.target.closest(selector) !== null;
      // In a shell, Ctrl+K is the shell's.
      if (key === "k" && (metaKey || (ctrlKey && !within(".xterm")))) {
        event.preventDefault();
        show("palette");
      }
      if (ctrlKey || metaKey || altKey || within("input, textarea, select, dialog")) return;
      const place = timeStamp - pressedG < SEQUENCE_MS && PLACES.find(({ letter }) => letter === key);
      pressedG = key === "g" ? timeStamp : Number.NEGATIVE_INFINITY;
      if (place) navigate(place.href);
      if (key === "?") show("shortcuts");
    }
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, [show, navigate]);
}
