import { useState } from "react";
import type { Account } from "../../protocol/http.ts";
import { request } from "../live/api.ts";
import { Button } from "../ui/button.tsx";
import { CardPage } from "../ui/card-page.tsx";
import { Field } from "../ui/field.tsx";
import { type Filled, Form } from "../ui/form.tsx";
import { Notice } from "../ui/notice.tsx";
import { PlainHttpWarning } from "./plain-http-warning.tsx";
import { SsoLink } from "./sso-link.tsx";

export function SignInPage({
  problem,
  onSignedIn,
}: {
  problem?: string;
  onSignedIn(account: Account): void;
}) {
  const [byKey, setByKey] = useState(false);
  const [tried, setTried] = useState(false);
  async function signIn({ text }: Filled) {
    setTried(true);
    const given = byKey ? { key: text("key") } : { name: text("name").trim(), password: text("password") };
    onSignedIn(await request("session.create", given));
  }
  return (
    <CardPage title="Sign in to Farhand">
      {problem && !tried && <Notice tone="error">{problem}</Notice>}
      <PlainHttpWarning />
      <SsoLink />
      <Form key={String(byKey)} submit="Sign in" wide onSubmit={signIn}>
        {byKey ? (
          <Field label="API key" name="key" type="password" placeholder="fh_api_…" autoFocus required />
        ) : (
          <>
            <Field label="Name or email" name="name" autoComplete="username" autoFocus required />
            <Field
              label="Password"
              name="password"
              type="password"
              autoComplete="current-password"
              required
            />
          </>
        )}
      </Form>
      <Button look="quiet" className="-mt-2 w-full" onClick={() => setByKey(!byKey)}>
        {byKey ? "Use a password" : "Use an API key"}
      </Button>
      <p className="border-t pt-4 text-muted text-xs leading-relaxed">
        {byKey ? (
          <>
            On the hub's machine,{" "}
            <code className="whitespace-nowrap text-ink">farhand hub key create NAME</code> prints a key.
          </>
        ) : (
          <>
            No password? An admin can send you a link to set one. On your own hub, each start of{" "}
            <code className="whitespace-nowrap text-ink">farhand up</code> prints a link that signs you in.
          </>
        )}
      </p>
    </CardPage>
  );
}
