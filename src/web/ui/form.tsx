import { useMutation } from "@tanstack/react-query";
import { type ComponentProps, type ReactNode, use, useId } from "react";
import { Button } from "./button.tsx";
import { CloseDialog, Modal } from "./dialog.tsx";
import { Fields, useRefusal } from "./field-errors.tsx";
import { Notice } from "./status.tsx";
import { WorkButton } from "./work-button.tsx";

export const INPUT =
  "h-9 w-full min-w-0 rounded-md border bg-raised px-2.5 text-base placeholder:text-muted aria-invalid:border-bad aria-invalid:outline-bad sm:text-sm";

/** Puts a label over a control, and under it a hint or what is wrong with it. */
export function Labelled(props: {
  label: string;
  hint?: string;
  problem?: string;
  children(id: string): ReactNode;
}) {
  const id = useId();
  return (
    <div className="space-y-1.5">
      <label htmlFor={id} className="block font-medium text-[13px]">
        {props.label}
      </label>
      {props.children(id)}
      {props.problem ? (
        <p id={`${id}-problem`} role="alert" className="wrap-anywhere text-bad text-xs">
          {props.problem}
        </p>
      ) : (
        props.hint && <p className="text-muted text-xs">{props.hint}</p>
      )}
    </div>
  );
}

/** Stops the browser from correcting or completing what is typed. */
export const VERBATIM = { spellCheck: false, autoComplete: "off", autoCapitalize: "off" };

export function Field({ label, hint, ...input }: ComponentProps<"input"> & { label: string; hint?: string }) {
  const { problem, marks } = useRefusal(input.name);
  return (
    <Labelled label={label} hint={hint} problem={problem}>
      {(id) => <input {...marks(id)} className={INPUT} {...VERBATIM} {...input} />}
    </Labelled>
  );
}

/** What a form's controls hold, by their names. */
export interface FormValues {
  text(name: string): string;
  ticked(name: string): boolean;
}

export function valuesOf(form: HTMLFormElement): FormValues {
  const data = new FormData(form);
  return { text: (name) => String(data.get(name) ?? ""), ticked: (name) => data.has(name) };
}

interface Props {
  /** The words on the button. */
  submit: string;
  danger?: boolean;
  wide?: boolean;
  /** Its button is a `WorkButton`. */
  startsWork?: boolean;
  onSubmit(values: FormValues): Promise<unknown>;
  /** Beside the button. */
  other?: ReactNode;
  children?: ReactNode;
}

/** Runs `onSubmit` as a mutation. A failure is shown in place, and what was typed stays. */
export function Form({ submit, danger, wide, startsWork, onSubmit, other, children }: Props) {
  const { mutate, isPending, error } = useMutation({ mutationFn: onSubmit });
  const Submit = startsWork ? WorkButton : Button;
  return (
    <form
      className="space-y-4"
      onSubmit={(event) => {
        event.preventDefault();
        if (!isPending) mutate(valuesOf(event.currentTarget));
      }}
    >
      <Fields error={error}>{children}</Fields>
      <div className="flex flex-wrap gap-2">
        {/* A button that is really disabled would drop the keyboard's focus. */}
        <Submit
          type="submit"
          look={danger ? "danger" : "primary"}
          aria-disabled={isPending}
          className={`aria-disabled:opacity-45 ${wide ? "h-9 w-full" : ""}`}
        >
          {submit}
        </Submit>
        {other}
      </div>
    </form>
  );
}

/** A form in a dialog, which closes when `onSubmit` succeeds. */
export function FormModal({ title, sticky, onSubmit, ...form }: Props & { title: string; sticky?: boolean }) {
  const close = use(CloseDialog);
  return (
    <Modal title={title} sticky={sticky}>
      <Form
        {...form}
        onSubmit={(values) => onSubmit(values).then(close)}
        other={<Button onClick={close}>Cancel</Button>}
      />
    </Modal>
  );
}

/** Asks before something is done. Its children say what will happen. */
export function Confirm({ danger = true, children, ...form }: Props & { title: string }) {
  return (
    <FormModal {...form} danger={danger} startsWork>
      <p className="wrap-anywhere text-muted leading-relaxed">{children}</p>
    </FormModal>
  );
}

export function PlainHttpWarning() {
  if (isSecureContext) return null;
  return (
    <Notice tone="warning">
      This page is plain HTTP: anyone on the way can read the password or key that you send. Use it only on a
      network that you trust.
    </Notice>
  );
}
