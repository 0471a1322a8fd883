import { Dialog } from "@base-ui/react/dialog";
import { X } from "lucide-react";
import type { ReactNode } from "react";
import { Button } from "./button.tsx";

interface Props {
  title: string;
  /** A stray click outside does not close it. */
  sticky?: boolean;
  onClose(): void;
  children: ReactNode;
}

export function Modal({ title, sticky, onClose, children }: Props) {
  return (
    <Dialog.Root open disablePointerDismissal={sticky} onOpenChange={onClose}>
      <Dialog.Portal>
        <Dialog.Backdrop className="fixed inset-0 z-30 bg-black/40" />
        <Dialog.Popup className="fixed top-[10dvh] left-1/2 z-30 max-h-[80dvh] w-xl max-w-[calc(100vw-1.5rem)] -translate-x-1/2 space-y-4 overflow-y-auto rounded-xl border bg-raised p-5 shadow-xl outline-none">
          <div className="flex items-center justify-between">
            <Dialog.Title className="wrap-anywhere font-semibold text-base">{title}</Dialog.Title>
            <Button look="quiet" icon={X} label="Close" onClick={onClose} />
          </div>
          {children}
        </Dialog.Popup>
      </Dialog.Portal>
    </Dialog.Root>
  );
}
