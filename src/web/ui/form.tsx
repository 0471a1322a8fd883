import type { ReactNode } from "react";
import { Button } from "./button.tsx";
import { Modal } from "./modal.tsx";
import { Notice } from "./notice.tsx";
import { useAction } from "./use-action.ts";

/** A form's controls, by their names. */
export interface Filled {
  text(name: string): string;
  ticked(name: string): boolean;
}

export function filledIn(form: HTMLFormElement): Filled {
  const data = new FormData(form);
  return { text: (name) => String(data.get(name) ?? ""), ticked: (name) => data.has(name) };
}

interface Props {
  /** The words on the button. */
  submit: string;
  danger?: boolean;
  wide?: boolean;
  onSubmit(filled: Filled): Promise<unknown>;
  /** Beside the button. */
  other?: ReactNode;
  children?: ReactNode;
}

/** A failure is shown in place, and what was typed stays. */
export function Form({ submit, danger, wide, onSubmit, other, children }: Props) {
  const { busy, problem, run } = useAction();
  return (
    <form
      className="space-y-4"
      onSubmit={(event) => {
        event.preventDefault();
        if (busy) return;
        const filled = filledIn(event.currentTarget);
        void run(() => onSubmit(filled));
      }}
    >
      {children}
      {problem && <Notice tone="error">{problem}</Notice>}
      <div className="flex flex-wrap gap-2">
        {/* A button that is really disabled would drop the keyboard's focus. */}
        <Button
          type="submit"
          look={danger ? "danger" : "primary"}
          aria-disabled={busy}
          className={`aria-disabled:opacity-45 ${wide ? "h-9 w-full" : ""}`}
        >
          {submit}
        </Button>
        {other}
      </div>
    </form>
  );
}

/** Closes once the work is done. */
export function FormModal({ title, onClose, onSubmit, ...form }: Props & { title: string; onClose(): void }) {
  return (
    <Modal title={title} onClose={onClose}>
      <Form
        {...form}
        onSubmit={(filled) => onSubmit(filled).then(onClose)}
        other={<Button onClick={onClose}>Cancel</Button>}
      />
    </Modal>
  );
}

export function Confirm(props: {
  title: string;
  verb: string;
  onConfirm(): Promise<unknown>;
  onClose(): void;
  children: ReactNode;
}) {
  const { title, verb, onConfirm, onClose, children } = props;
  return (
    <FormModal title={title} submit={verb} danger onSubmit={onConfirm} onClose={onClose}>
      <p className="wrap-anywhere text-muted leading-relaxed">{children}</p>
    </FormModal>
  );
}
