import { type MouseEvent, useEffect, useState } from "react";

/** Longer than it takes a person to notice a change and hold back a click. */
const NOTICE_MS = 800;

/** For `onClickCapture`: the second click of a double click presses no button, whichever is under the pointer by then. */
export function dropSecondClick(event: MouseEvent): void {
  if (event.detail < 2 || !(event.target instanceof Element) || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}

/** False for a moment at first, and again from the very render in which `shown` changes. */
export function useNoticed(shown: string): boolean {
  const [noticed, setNoticed] = useState<string>();
  if (noticed !== undefined && noticed !== shown) setNoticed(undefined);
  useEffect(() => {
    const timer = setTimeout(setNoticed, NOTICE_MS, shown);
    return () => clearTimeout(timer);
  }, [shown]);
  return noticed === shown;
}
