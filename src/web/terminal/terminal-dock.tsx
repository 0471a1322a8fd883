import { lazy, type ReactNode, Suspense, useEffect, useState } from "react";
import { Loading } from "../ui/status.tsx";
import type { PanelProps } from "./terminal-panel.tsx";

const TerminalPanel = lazy(() => import("./terminal-panel.tsx"));

/** Whether a chat's terminal is docked. It stays so across a reload, and Ctrl+` changes it. */
export function useDock(place: string): [open: boolean, toggle: () => void] {
  const key = `terminal open ${place}`;
  const [open, setOpen] = useState(sessionStorage.getItem(key) !== null);
  useEffect(() => (open ? sessionStorage.setItem(key, "") : sessionStorage.removeItem(key)), [key, open]);
  useEffect(() => {
    const onKeyDown = ({ ctrlKey, code }: KeyboardEvent) =>
      ctrlKey && code === "Backquote" && setOpen((was) => !was);
    addEventListener("keydown", onKeyDown, { capture: true });
    return () => removeEventListener("keydown", onKeyDown, { capture: true });
  }, []);
  return [open, () => setOpen(!open)];
}

/** The terminal is beside the chat, its `children`, on a wide screen, and under it on a narrow one. */
export function TerminalDock({
  open,
  children,
  ...panel
}: PanelProps & { open: boolean; children: ReactNode }) {
  return (
    <div className="flex min-h-0 flex-1 flex-col lg:flex-row">
      <div className="flex min-h-0 min-w-0 flex-1 flex-col">{children}</div>
      {open && (
        <div className="h-1/2 min-w-0 shrink-0 max-lg:border-t lg:h-auto lg:w-1/2 lg:border-l">
          <Suspense fallback={<Loading />}>
            <TerminalPanel {...panel} />
          </Suspense>
        </div>
      )}
    </div>
  );
}
