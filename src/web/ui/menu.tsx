import { Menu as Base } from "@base-ui/react/menu";
import { Ellipsis, type LucideIcon } from "lucide-react";
import type { ReactElement, ReactNode } from "react";
import { Button } from "./button.tsx";

export function Menu(props: { trigger: ReactElement; align?: "start" | "end"; children: ReactNode }) {
  return (
    <Base.Root>
      <Base.Trigger render={props.trigger} />
      <Base.Portal>
        <Base.Positioner align={props.align ?? "start"} sideOffset={4} className="z-40">
          <Base.Popup className="max-h-(--available-height) min-w-[max(12rem,var(--anchor-width))] max-w-80 overflow-y-auto rounded-lg border bg-raised p-1 shadow-lg outline-none">
            {props.children}
          </Base.Popup>
        </Base.Positioner>
      </Base.Portal>
    </Base.Root>
  );
}

export function RowMenu({ of, children }: { of: string; children: ReactNode }) {
  return (
    <Menu align="end" trigger={<Button look="quiet" icon={Ellipsis} label={`Actions for ${of}`} />}>
      {children}
    </Menu>
  );
}

export function MenuItem(props: {
  icon?: LucideIcon;
  danger?: boolean;
  onClick(): void;
  children: ReactNode;
}) {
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

export function MenuLine() {
  return <Base.Separator className="-mx-1 my-1 border-t" />;
}
