import { Bell, BellOff } from "lucide-react";
import { useEffect, useEffectEvent, useState } from "react";
import { useHub } from "../data/hub.tsx";
import { useAction } from "../data/queries.ts";
import { type PushState, pushObstacle, resumePush, turnOff, turnOn } from "../install/push.ts";
import { Toggle } from "../ui/controls.tsx";

const REASONS: Partial<Record<PushState, string>> = {
  insecure: "Notifications need HTTPS.",
  blocked: "Notifications are blocked in this browser's site settings.",
  unsupported: "No notifications in this browser. On an iPhone, add Farhand to the Home Screen.",
};

export function PushToggle() {
  const { account } = useHub();
  const [state, setState] = useState(() => pushObstacle() ?? "off");
  const { mutate, isPending, error } = useAction({ skipRefresh: true });
  // The click starts the change itself, since Safari asks for permission only then. The mutation just awaits it.
  const follow = (change: Promise<PushState>) => mutate(() => change.then(setState));
  const resume = useEffectEvent(() => follow(resumePush(account)));
  useEffect(() => resume(), []);
  useEffect(() => {
    // A block is lifted in the browser's settings, so check again when the person comes back.
    const recheck = () => setState((last) => pushObstacle() ?? (last === "blocked" ? "off" : last));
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
          {error ? (
            <span role="alert" className="wrap-anywhere text-bad text-xs">
              {error.message}
            </span>
          ) : (
            <span>Notifications</span>
          )}
          <Toggle
            label="Notifications"
            on={state === "on"}
            // Disabling it meanwhile would take the keyboard's focus away.
            onChange={(on) => isPending || follow((on ? turnOn : turnOff)(account))}
          />
        </>
      )}
    </div>
  );
}
