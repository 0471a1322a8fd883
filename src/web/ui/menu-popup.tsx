import { Menu as Base } from "@base-ui/react/menu";
import type { LucideIcon } from "lucide-react";
import type { ReactNode } from "react";

interface Props {
  anchor: HTMLElement;
  align?: "start" | "end";
  onClose(): void;
  children: ReactNode;
}

export function Popup({ anchor, align = "start", onClose, children }: Props) {
  return (
    <Base.Root open onOpenChange={(open) => open || onClose()}>
      {/* While a modal dialog is open, only a menu inside it can be seen or pressed. */}
      <Base.Portal container={anchor.closest("dialog") ?? undefined}>
        <Base.Positioner anchor={anchor} align={align} positionMethod="fixed" sideOffset={4} className="z-40">
          <Base.Popup
            finalFocus={() => anchor}
            className="max-h-(--available-height) min-w-[max(12rem,var(--anchor-width))] max-w-80 overflow-y-auto rounded-lg border bg-raised p-1 shadow-lg outline-none"
          >
            {children}
          </Base.Popup>
        </Base.Positioner>
      </Base.Portal>
    </Base.Root>
  );
}

export function Item(props: { icon?: LucideIcon; danger?: boolean; onClick(): void; children: ReactNode }) {
  const { icon: Icon, danger, onClick, children } = props;
  return (
    <Base.Item
      onClick={onClick}
      className={`flex h-9 cursor-pointer items-center gap-2 rounded-md px-2 text-[13px] outline-none data-highlighted:bg-wash md:h-8 ${danger ? "text-bad" : ""}`}
    >
      {Icon && <Icon className="size-4 shrink-0 text-muted" />}
      {children}
    </Base.Item>
  );
}
