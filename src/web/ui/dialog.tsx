import { X } from "lucide-react";
import { type ReactNode, useLayoutEffect, useRef } from "react";
import { Button, Copyable } from "./button.tsx";

const POSITIONS = {
  centre:
    "mx-auto mt-[10dvh] max-h-[80dvh] w-xl max-w-[calc(100vw-1.5rem)] rounded-xl border bg-raised shadow-xl",
  drawer: "h-dvh max-h-none w-72 border-r *:h-full",
};

interface Props {
  /** A stray click outside does not close it. */
  sticky?: boolean;
  onClose(): void;
  children: ReactNode;
}

/** The browser's own modal dialog, which holds the focus and gives it back. */
export function Dialog({
  label,
  place = "centre",
  sticky,
  onClose,
  children,
}: Props & { label: string; place?: keyof typeof POSITIONS }) {
  const box = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = box.current;
    dialog?.showModal();
    (
      dialog?.querySelector<HTMLElement>("input:not([type=radio], [type=checkbox]), textarea") ?? dialog
    )?.focus();
    return () => dialog?.close();
  }, []);
  return (
    <dialog
      ref={box}
      aria-label={label}
      className={`text-ink outline-none backdrop:bg-black/40 ${POSITIONS[place]}`}
      // React passes a nested dialog's close event on to this one.
      onClose={({ target }) => target === box.current && onClose()}
      onMouseDown={({ target }) => target === box.current && !sticky && onClose()}
    >
      <div>{children}</div>
    </dialog>
  );
}

export function Modal({ title, children, ...props }: Props & { title: string }) {
  return (
    <Dialog label={title} {...props}>
      <div className="space-y-4 p-5">
        <div className="flex items-center justify-between">
          <h2 className="wrap-anywhere font-semibold text-base">{title}</h2>
          <Button look="quiet" icon={X} label="Close" onClick={props.onClose} />
        </div>
        {children}
      </div>
    </Dialog>
  );
}

/** Shows a key or a link that the hub gives only once. */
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
