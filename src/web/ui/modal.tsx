import { X } from "lucide-react";
import { type ReactNode, useLayoutEffect, useRef } from "react";
import { Button } from "./button.tsx";

const PLACES = {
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
}: Props & { label: string; place?: keyof typeof PLACES }) {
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
      className={`text-ink outline-none backdrop:bg-black/40 ${PLACES[place]}`}
      // React passes this on to the dialog around a nested one.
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
