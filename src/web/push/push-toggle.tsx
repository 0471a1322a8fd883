import { Bell, BellOff } from "lucide-react";
import { useEffect, useState } from "react";
import { useServices } from "../live/context.tsx";
import { Toggle } from "../ui/controls.tsx";
import { useAction } from "../ui/use-action.ts";
import { obstacle, type PushState, resumePush, turnOff, turnOn } from "./subscription.ts";

const REASONS: Partial<Record<PushState, string>> = {
  insecure: "Notifications need HTTPS.",
  blocked: "Notifications are blocked in this browser's site settings.",
  unsupported: "No notifications in this browser. On an iPhone, add Farhand to the Home Screen.",
};

export function PushToggle() {
  const { view } = useServices().hub;
  const [state, setState] = useState(() => obstacle() ?? "off");
  const { busy, problem, run } = useAction();
  useEffect(() => void run(() => resumePush(view.get().account).then(setState)), [run, view]);
  useEffect(() => {
    // Someone who lifts the block does so outside the page, and comes back.
    const recheck = () => setState((last) => obstacle() ?? (last === "blocked" ? "off" : last));
    addEventListener("focus", recheck);
    return () => removeEventListener("focus", recheck);
  }, []);

  const reason = REASONS[state];
  const Icon = state === "on" ? Bell : BellOff;
  return (
    <div className="flex min-w-0 items-center gap-2 text-[13px] text-muted">
      <Icon className="size-4 shrink-0" />
      {reason ? (
        <span role="status" className="text-xs">
          {reason}
        </span>
      ) : (
        <>
          {problem ? (
            <span role="alert" className="wrap-anywhere text-bad text-xs">
              {problem}
            </span>
          ) : (
            <span>Notifications</span>
          )}
          <Toggle
            label="Notifications"
            on={state === "on"}
            // Disabling it meanwhile would take the keyboard's focus away.
            onChange={(on) => busy || run(() => (on ? turnOn : turnOff)(view.get().account).then(setState))}
          />
        </>
      )}
    </div>
  );
}
