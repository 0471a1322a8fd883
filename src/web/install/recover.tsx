import { TriangleAlert } from "lucide-react";
import { createRoot } from "react-dom/client";
import { Button } from "../ui/button.tsx";
import { EmptyState } from "../ui/empty-state.tsx";

/** An upgraded hub no longer has this build's chunks. Asking first means that a reload can't loop. */
export async function reloadIfUpgraded(): Promise<void> {
  const entry = document.querySelector("script[type=module]")?.getAttribute("src");
  const current = await fetch(document.baseURI);
  if (entry && current.ok && !(await current.text()).includes(entry)) location.reload();
}

/** React empties the page on an error that nothing catches, such as a chunk that did not load. */
export function explainBlankPage(): void {
  const root = document.getElementById("root");
  if (!root || root.hasChildNodes()) return;
  const replacement = document.createElement("div");
  root.replaceWith(replacement);
  createRoot(replacement).render(
    <main className="flex h-dvh">
      <EmptyState
        icon={TriangleAlert}
        title="This page did not load"
        text="The hub may be out of reach, or may have been upgraded. Work on your machines goes on."
      >
        <Button onClick={() => location.reload()}>Reload</Button>
      </EmptyState>
    </main>,
  );
}
