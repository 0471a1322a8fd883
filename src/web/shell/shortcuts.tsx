import { History, Inbox, Network, Server } from "lucide-react";
import { Fragment, useEffect } from "react";
import { useLocation } from "wouter";
import { CLIENT_COMMANDS } from "../../client/completion.ts";
import { Modal } from "../ui/dialog.tsx";
import type { Overlay } from "../ui/page.tsx";

export const MODIFIER = /Mac|iP/.test(navigator.userAgent) ? "⌘" : "Ctrl";

/** Each of these pages opens with G and then its letter. */
export const MAIN_PAGES = [
  { name: "Inbox", href: "/inbox", letter: "i", Icon: Inbox },
  { name: "Machines", href: "/machines", letter: "m", Icon: Server },
  { name: "Fleet", href: "/fleet", letter: "f", Icon: Network },
  { name: "Timeline", href: "/timeline", letter: "t", Icon: History },
] as const;

const SEQUENCE_MS = 1_500;

export function useShortcuts(show: (overlay: Overlay) => void): void {
  const [, navigate] = useLocation();
  useEffect(() => {
    let pressedG = Number.NEGATIVE_INFINITY;
    function onKeyDown(event: KeyboardEvent) {
      const { key, ctrlKey, metaKey, altKey, timeStamp } = event;
      const within = (selector: string) =>
        event.target instanceof Element && event.target.closest(selector) !== null;
      // In a shell, Ctrl+K is the shell's.
      if (key === "k" && (metaKey || (ctrlKey && !within(".xterm")))) {
        event.preventDefault();
        show("palette");
      }
      if (ctrlKey || metaKey || altKey || within("input, textarea, select, dialog")) return;
      const page = timeStamp - pressedG < SEQUENCE_MS && MAIN_PAGES.find(({ letter }) => letter === key);
      pressedG = key === "g" ? timeStamp : Number.NEGATIVE_INFINITY;
      if (page) navigate(page.href);
      if (key === "?") show("shortcuts");
    }
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, [show, navigate]);
}

const KEYS = [
  [`${MODIFIER}+K`, "Search machines, chats and commands"],
  ...MAIN_PAGES.map(({ name, letter }) => [`G, ${letter.toUpperCase()}`, `Go to ${name}`]),
  ["Ctrl+`", "Open or close the terminal"],
  ["Ctrl+Shift+↑ ↓", "In the terminal, the previous or next command"],
  ["Shift+Enter", "New line"],
  ["Esc", "Stop the turn, and take back what is queued"],
  ["@", "Mention a file, a folder/ or file#10-20 on the machine"],
  ["!", "Run a command yourself"],
  ["/", "Commands, the machine's too"],
  ...Object.entries(CLIENT_COMMANDS).map(([name, { description }]) => [`/${name}`, description]),
];

export function ShortcutsDialog() {
  return (
    <Modal title="Keys and commands">
      <dl className="grid grid-cols-[auto_1fr] gap-x-6 gap-y-2 text-[13px]">
        {KEYS.map(([key, meaning]) => (
          <Fragment key={key}>
            <dt className="font-mono">{key}</dt>
            <dd className="text-muted">{meaning}</dd>
          </Fragment>
        ))}
      </dl>
    </Modal>
  );
}
