import { Menu } from "lucide-react";
import { createContext, type ReactNode, use } from "react";
import { Button } from "../ui/button.tsx";

/** On a narrow screen the sidebar is a drawer, which this opens. */
export const OpenMenu = createContext<(() => void) | undefined>(undefined);

export function PageHeader({ children }: { children?: ReactNode }) {
  return (
    <header className="flex h-13 shrink-0 items-center gap-2.5 border-b px-2 md:px-4">
      <Button look="quiet" icon={Menu} label="Menu" className="md:hidden" onClick={use(OpenMenu)} />
      {children}
    </header>
  );
}
