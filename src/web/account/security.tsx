import { useState } from "react";
import type { Output } from "../../protocol/routes/table.ts";
import { forgetDrafts } from "../composer/drafts.ts";
import { request } from "../live/api.ts";
import { useHubView } from "../live/context.tsx";
import { restart } from "../live/restart.ts";
import { NewPasswordFields, newPassword } from "../sign-in/new-password.tsx";
import { PlainHttpWarning } from "../sign-in/plain-http-warning.tsx";
import { Button } from "../ui/button.tsx";
import { Field } from "../ui/field.tsx";
import { Confirm, type Filled, FormModal } from "../ui/form.tsx";
import { Notice } from "../ui/notice.tsx";
import { Section } from "../ui/section.tsx";

export function Password({ profile, onSet }: { profile: Output<"account.get">; onSet(): void }) {
  const { account } = useHubView();
  const [open, setOpen] = useState(false);
  const [saved, setSaved] = useState(false);
  const title = profile.has_password ? "Change password" : "Set a password";
  async function save(filled: Filled) {
    await request(
      "account.setPassword",
      { current: filled.text("current"), password: newPassword(filled) },
      account,
    );
    setSaved(true);
    onSet();
  }
  return (
    <Section
      title="Password"
      text={
        profile.full_sign_in
          ? "A new one signs you out everywhere else."
          : "You signed in with an API key, which can't set a password. An admin can give you a link under Admin → People."
      }
      action={
        <Button disabled={!profile.full_sign_in} onClick={() => setOpen(true)}>
          {title}
        </Button>
      }
    >
      {saved && <Notice tone="info">Your new password is set.</Notice>}
      {open && (
        <FormModal title={title} submit="Save password" onSubmit={save} onClose={() => setOpen(false)}>
          <PlainHttpWarning />
          {profile.has_password && (
            <Field
              label="Current password"
              name="current"
              type="password"
              autoComplete="current-password"
              autoFocus
              required
            />
          )}
          <NewPasswordFields name={account.user.name} autoFocus={!profile.has_password} />
        </FormModal>
      )}
    </Section>
  );
}

export function SignOutEverywhere() {
  const { account } = useHubView();
  const [open, setOpen] = useState(false);
  return (
    <Section
      title="Sign-ins"
      text="Lost a laptop, or left a browser signed in? End them all."
      action={<Button onClick={() => setOpen(true)}>Sign out everywhere</Button>}
    >
      {open && (
        <Confirm
          title="Sign out everywhere?"
          verb="Sign out"
          onClose={() => setOpen(false)}
          onConfirm={() =>
            request("session.endAll", {}, account)
              .then(forgetDrafts)
              .then(() => restart())
          }
        >
          This ends every browser's sign-in, this one's too, and every command line's that you approved in a
          browser. The turns, commands and shells begun with them stop. Your machines stay enrolled, and keys
          that you made yourself keep working.
        </Confirm>
      )}
    </Section>
  );
}
