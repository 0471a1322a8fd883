import { Ellipsis } from "lucide-react";
import {
  type ComponentProps,
  cloneElement,
  lazy,
  type ReactElement,
  type ReactNode,
  Suspense,
  useState,
} from "react";
import { Button } from "./button.tsx";

// The menu library is a fifth as large as the app, so it is loaded when a menu is first pointed at.
const load = () => import("./menu-popup.tsx");
const Popup = lazy(() => load().then(({ Popup }) => ({ default: Popup })));
export const MenuItem = lazy(() => load().then(({ Item }) => ({ default: Item })));

export function Menu(props: {
  trigger: ReactElement<ComponentProps<"button">>;
  align?: "start" | "end";
  children: ReactNode;
}) {
  const { trigger, ...popup } = props;
  const [anchor, setAnchor] = useState<HTMLElement>();
  return (
    <>
      {cloneElement(trigger, {
        "aria-haspopup": "menu",
        "aria-expanded": anchor !== undefined,
        onPointerEnter: () => void load(),
        onClick: ({ currentTarget }) => setAnchor(currentTarget),
      })}
      <Suspense>
        {anchor && <Popup {...popup} anchor={anchor} onClose={() => setAnchor(undefined)} />}
      </Suspense>
    </>
  );
}

export function RowMenu({ of, children }: { of: string; children: ReactNode }) {
  return (
    <Menu align="end" trigger={<Button look="quiet" icon={Ellipsis} label={`Actions for ${of}`} />}>
      {children}
    </Menu>
  );
}

export function MenuSeparator() {
  return <hr className="-mx-1 my-1" />;
}
