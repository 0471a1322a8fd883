import { X } from "lucide-react";
import { createContext, type ReactNode, use, useLayoutEffect, useRef, useState } from "react";
import { Button, type ButtonProps, Copyable } from "./button.tsx";

/** Closes the dialog that a component is in. Whatever shows a dialog provides it. */
export const CloseDialog = createContext<() => void>(() => undefined);

/** Gives a slot to render, and a function that opens a dialog in it. The dialog keeps the props that it opens with. */
export function useDialog(): [slot: ReactNode, open: (dialog: ReactNode) => void] {
  const [dialog, open] = useState<ReactNode>();
  const slot = <CloseDialog value={() => open(undefined)}>{dialog}</CloseDialog>;
  return [slot, open];
}

/** A button that opens the dialog inside it. */
export function DialogButton({ text, children, ...button }: ButtonProps & { text: string }) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <Button {...button} onClick={() => setOpen(true)}>
        {text}
      </Button>
      <CloseDialog value={() => setOpen(false)}>{open && children}</CloseDialog>
    </>
  );
}

const TEXT_FIELD = "input:not([type=radio], [type=checkbox], [type=search], [hidden]), textarea";

const POSITIONS = {
  centre:
    "mx-auto mt-[10dvh] max-h-[80dvh] w-xl max-w-[calc(100vw-1.5rem)] rounded-xl border bg-raised shadow-xl",
  drawer: "h-dvh max-h-none w-72 border-r *:h-full",
};

interface Props {
  title: string;
  place?: keyof typeof POSITIONS;
  /** A stray click outside does not close it. */
  sticky?: boolean;
  children: ReactNode;
}

/** The browser's own modal dialog, which holds the focus and gives it back. Its first text field starts with it. */
export function Dialog({ title, place = "centre", sticky, children }: Props) {
  const close = use(CloseDialog);
  const box = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = box.current;
    dialog?.showModal();
    const field = dialog?.querySelector<HTMLElement>(TEXT_FIELD);
    (field ?? dialog)?.focus();
    return () => dialog?.close();
  }, []);
  return (
    <dialog
      ref={box}
      aria-label={title}
      className={`text-ink outline-none backdrop:bg-black/40 ${POSITIONS[place]}`}
      // React passes a nested dialog's close event on to this one.
      onClose={({ target }) => target === box.current && close()}
      onMouseDown={({ target }) => target === box.current && !sticky && close()}
    >
      <div>{children}</div>
    </dialog>
  );
}

export function Modal({ title, sticky, children }: Props) {
  return (
    <Dialog title={title} sticky={sticky}>
      <div className="space-y-4 p-5">
        <div className="flex items-center justify-between">
          <h2 className="wrap-anywhere font-semibold text-base">{title}</h2>
          <Button look="quiet" icon={X} label="Close" onClick={use(CloseDialog)} />
        </div>
        {children}
      </div>
    </Dialog>
  );
}

/** Shows a key or a link that the hub gives only once. */
export function SecretModal(
  props: Props & { what: "key" | "link" | "URL"; secret: string; usage?: ReactNode },
) {
  return (
    <Modal title={props.title} sticky>
      <p className="text-muted leading-relaxed">{props.children}</p>
      <Copyable text={props.secret} label={`Copy the ${props.what}`} />
      {props.usage}
      <div className="flex items-center gap-3">
        <Button look="primary" onClick={use(CloseDialog)}>
          Done
        </Button>
        <span className="text-muted text-xs">Copy it now. It won't be shown again.</span>
      </div>
    </Modal>
  );
}
