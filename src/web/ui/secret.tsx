import type { ReactNode } from "react";
import { Button } from "./button.tsx";
import { CopyButton } from "./copy-button.tsx";
import { Modal } from "./modal.tsx";

export function Copyable({ text, label }: { text: string; label: string }) {
  return (
    <div className="flex flex-wrap items-start gap-1 rounded-lg border bg-panel p-1">
      <pre className="min-w-3/4 flex-1 select-all whitespace-pre-wrap wrap-anywhere px-2 py-1.5 text-xs leading-5">
        {text}
      </pre>
      <CopyButton text={text} label={label} />
    </div>
  );
}

export function SecretModal(props: {
  title: string;
  what: "key" | "link";
  secret: string;
  onClose(): void;
  children: ReactNode;
}) {
  return (
    <Modal title={props.title} onClose={props.onClose} sticky>
      <p className="text-muted leading-relaxed">{props.children}</p>
      <Copyable text={props.secret} label={`Copy the ${props.what}`} />
      <div className="flex items-center gap-3">
        <Button look="primary" onClick={props.onClose}>
          Done
        </Button>
        <span className="text-muted text-xs">Copy it now. It won't be shown again.</span>
      </div>
    </Modal>
  );
}
