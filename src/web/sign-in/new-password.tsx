import { Field } from "../ui/field.tsx";
import type { Filled } from "../ui/form.tsx";

export function NewPasswordFields({ name, autoFocus }: { name: string; autoFocus?: boolean }) {
  const secret = { type: "password", autoComplete: "new-password", required: true };
  return (
    <>
      {/* Tells a password manager whose it is. */}
      <input hidden readOnly autoComplete="username" value={name} />
      <Field
        label="New password"
        name="password"
        minLength={10}
        hint="At least 10 characters."
        autoFocus={autoFocus}
        {...secret}
      />
      <Field label="Repeat it" name="again" {...secret} />
    </>
  );
}

export function newPassword({ text }: Filled): string {
  if (text("password") !== text("again")) throw new Error("The two passwords differ.");
  return text("password");
}
