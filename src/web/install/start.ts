import { isKind } from "../../base/errors.ts";
import { resumePush } from "../push/subscription.ts";
import { explainBlankPage, reloadIfUpgraded } from "./recover.tsx";
import { registerWorker } from "./register.ts";

/** The app works without any of this, and the push switch shows a failure to whoever looks for it. */
const note = (error: unknown) => isKind(error, "auth") || console.warn(error);

addEventListener("vite:preloadError", () => reloadIfUpgraded().catch(note));
addEventListener("error", explainBlankPage);

// Over plain HTTP there is none.
if ("serviceWorker" in navigator) {
  registerWorker()
    .then(() => resumePush())
    .catch(note);
  // A sign-in loads no new page, and push starts to matter when the person looks away.
  addEventListener("blur", () => resumePush().catch(note));
}
