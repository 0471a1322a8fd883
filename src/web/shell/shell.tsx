import { lazy, Suspense, useState } from "react";
import { useHubView } from "../live/context.tsx";
import { Palette } from "../palette/palette.tsx";
import { useShortcuts } from "../palette/shortcuts.ts";
import { Loading } from "../ui/loaded.tsx";
import { Dialog } from "../ui/modal.tsx";
import { type Overlay, ShowOverlay } from "./overlays.ts";
import { Pages } from "./pages.tsx";
import { Sidebar } from "./sidebar.tsx";

const AddMachine = lazy(() => import("../machines/add-machine.tsx"));
const NewChat = lazy(() => import("../agents/new-chat.tsx"));
const ShortcutsDialog = lazy(() => import("../palette/shortcuts-dialog.tsx"));

export function Shell() {
  const { lists } = useHubView();
  const [overlay, show] = useState<Overlay>();
  const close = () => show(undefined);
  useShortcuts(show);

  return (
    <ShowOverlay value={show}>
      <div className="flex h-dvh">
        <aside className="hidden w-64 shrink-0 border-r md:block">
          <Sidebar />
        </aside>
        <main className="flex min-w-0 flex-1 flex-col">
          <Suspense fallback={<Loading />}>
            <Pages />
          </Suspense>
        </main>
      </div>
      {overlay === "menu" && (
        <Dialog label="Menu" place="drawer" onClose={close}>
          <Sidebar />
        </Dialog>
      )}
      {overlay === "palette" && lists && <Palette {...lists} />}
      <Suspense>
        {overlay === "add-machine" && <AddMachine onClose={close} />}
        {overlay === "shortcuts" && <ShortcutsDialog onClose={close} />}
        {typeof overlay === "object" && <NewChat machine={overlay.newChatOn} onClose={close} />}
      </Suspense>
    </ShowOverlay>
  );
}
