import { createContext, type ReactNode, use, useLayoutEffect, useRef, useState } from "react";
import { FarhandError, FieldError, messageOf } from "../../base/errors.ts";
import { ErrorNotice } from "./status.tsx";

/** The field that a form's last refusal is about, and what to say under it. */
const RefusedField = createContext<{ name: string; problem: string } | undefined>(undefined);

/** Shows a form's error at the text field that it names, which gets the focus, or else after all the fields. */
export function Fields({ error, children }: { error: Error | null; children?: ReactNode }) {
  const box = useRef<HTMLDivElement>(null);
  const [placed, setPlaced] = useState<{ name: string; problem: string }>();
  useLayoutEffect(() => {
    const field = error instanceof FarhandError ? error.field : undefined;
    // The path `prices.input` is the field `input`, and `domains.2` is the field `domains`.
    const steps = field?.name.split(".") ?? [];
    const inputs = [...(box.current?.querySelectorAll<HTMLInputElement>("[data-field]") ?? [])];
    const input = steps.map((step) => inputs.find(({ name }) => name === step)).find(Boolean);
    setPlaced(input && field && { ...field, name: input.name });
    input?.closest("details")?.setAttribute("open", "");
    input?.focus();
  }, [error]);
  return (
    <div ref={box} className="space-y-4 empty:hidden">
      <RefusedField value={placed}>{children}</RefusedField>
      {!placed && <ErrorNotice error={error} />}
    </div>
  );
}

/** What is wrong with the field of this name, if anything, and the attributes that tie its control to those words. */
export function useRefusal(name: string | undefined) {
  const refused = use(RefusedField);
  const problem = refused && refused.name === name ? refused.problem : undefined;
  const marks = (id: string) => ({
    id,
    "data-field": "",
    ...(problem && { "aria-invalid": true, "aria-describedby": `${id}-problem` }),
  });
  return { problem, marks };
}

/** Gives what `read` makes of a field. If it throws, the form shows that at the field. */
export function atField<T>(name: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw new FieldError(
      "invalid",
      name,
      (error instanceof FarhandError && error.field?.problem) || messageOf(error),
    );
  }
}
