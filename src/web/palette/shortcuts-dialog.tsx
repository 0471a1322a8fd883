import { Fragment } from "react";
import { WINDOW_COMMANDS } from "../../client/completion.ts";
import { Modal } from "../ui/modal.tsx";
import { MODIFIER, PLACES } from "./shortcuts.ts";

const KEYS = [
  [`${MODIFIER}+K`, "Search machines, chats and commands"],
  ...PLACES.map(({ name, letter }) => [`G, ${letter.toUpperCase()}`, `Go to ${name}`]),
  ["Ctrl+`", "Open or close the terminal"],
  ["Ctrl+Shift+↑ ↓", "In the terminal, the previous or next command"],
  ["Shift+Enter", "New line"],
  ["Esc", "Stop the turn"],
  ["@", "Mention a file, a folder/ or file#10-20 on the machine"],
  ["!", "Run a command yourself"],
  ["/", "Commands, the machine's too"],
  ...Object.entries(WINDOW_COMMANDS).map(([name, { description }]) => [`/${name}`, description]),
];

export default function ShortcutsDialog({ onClose }: { onClose(): void }) {
  return (
    <Modal title="Keys and commands" onClose={onClose}>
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
