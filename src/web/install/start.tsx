import { TriangleAlert } from "lucide-react";
import { createRoot } from "react-dom/client";
import { isKind } from "../../base/errors.ts";
import { Button } from "../ui/button.tsx";
import { EmptyState } from "../ui/status.tsx";
import { registerWorker, resumePush } from "./push.ts";

/** A failure here is only logged: the app works without any of this, and the push switch shows its own. */
const warn = (error: unknown) => isKind(error, "auth") || console.warn(error);

addEventListener("vite:preloadError", () => reloadIfUpgraded().catch(warn));
addEventListener("error", explainBlankPage);

// A page that came over plain HTTP has no service worker.
if ("serviceWorker" in navigator) {
  registerWorker()
    .then(() => resumePush())
    .catch(warn);
  // A sign-in loads no new page, and push starts to matter when the person looks away.
  addEventListener("blur", () => resumePush().catch(warn));
}

/** Reloads if the hub has been upgraded and so lacks this build's chunks. Checking first prevents a reload loop. */
async function reloadIfUpgraded(): Promise<void> {
  const entry = document.querySelector("script[type=module]")?.getAttribute("src");
  const current = await fetch(document.baseURI);
  if (entry && current.ok && !(await current.text()).includes(entry)) location.reload();
}

/** React empties the page on an error that nothing catches, such as a chunk that did not load. */
function explainBlankPage(): void {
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
