import { Menu } from "lucide-react";
import { type ReactNode, use } from "react";
import { useHubView } from "../live/context.tsx";
import { Button } from "../ui/button.tsx";
import { ShowOverlay } from "./overlays.ts";

export function PageHeader({ children }: { children?: ReactNode }) {
  const show = use(ShowOverlay);
  const waiting = useHubView().lists?.inbox.length;
  return (
    <header className="flex h-13 shrink-0 items-center gap-2.5 border-b px-2 md:px-4">
      <span className="relative md:hidden">
        <Button look="quiet" icon={Menu} label="Menu" onClick={() => show("menu")} />
        {!!waiting && <span className="absolute top-1 right-1 size-2 rounded-full bg-warn" />}
      </span>
      {children}
    </header>
  );
}
