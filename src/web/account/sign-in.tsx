import { useState } from "react";
import { FieldError } from "../../base/errors.ts";
import type { Account } from "../../protocol/http.ts";
import { request, restart, urlOf } from "../data/api.ts";
import { useRouteQuery } from "../data/queries.ts";
import { Button } from "../ui/button.tsx";
import { Field, Form, type FormValues, PlainHttpWarning } from "../ui/form.tsx";
import { StandalonePage } from "../ui/page.tsx";
import { ErrorNotice, Loading, Notice } from "../ui/status.tsx";

export function SignInPage({
  problem,
  onSignedIn,
}: {
  problem?: string;
  onSignedIn(account: Account): void;
}) {
  const [byKey, setByKey] = useState(false);
  const [tried, setTried] = useState(false);
  const options = useRouteQuery("session.options", {}).data;
  async function signIn({ text }: FormValues) {
    setTried(true);
    const given = byKey ? { key: text("key") } : { name: text("name").trim(), password: text("password") };
    onSignedIn(await request("session.create", given));
  }
  return (
    <StandalonePage title="Sign in to Farhand">
      {problem && !tried && <Notice tone="error">{problem}</Notice>}
      {options?.ended && !problem && !tried && <Notice tone="info">{options.ended}</Notice>}
      <PlainHttpWarning />
      {options?.sso && <SsoLink provider={options.sso} />}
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
    </StandalonePage>
  );
}

/** The link to the hub's single sign-on provider. The provider sends the browser back to this page. */
function SsoLink({ provider }: { provider: string }) {
  const next = location.pathname.slice(new URL(document.baseURI).pathname.length) + location.search;
  return (
    <>
      <a
        href={urlOf("sso.start", { next })}
        className="flex min-h-9 items-center justify-center rounded-md border px-3 text-center font-medium text-[13px] hover:bg-wash"
      >
        Continue with {provider}
      </a>
      <p className="flex items-center gap-3 text-muted text-xs before:flex-1 before:border-line before:border-t after:flex-1 after:border-line after:border-t">
        or
      </p>
    </>
  );
}

export function InvitationPage({ token }: { token: string }) {
  const { data, error } = useRouteQuery("invitation.read", { token });
  function leave() {
    // The token stays in the address until now, so that the page outlives a reload.
    history.replaceState(null, "", location.pathname);
    restart();
  }
  async function accept(values: FormValues) {
    await request("invitation.accept", { token, password: newPassword(values) });
    leave();
  }
  if (error)
    return (
      <StandalonePage title="This link did not work">
        <ErrorNotice error={error} />
        <Button className="h-9 w-full" onClick={leave}>
          Go to sign-in
        </Button>
      </StandalonePage>
    );
  return (
    <StandalonePage title="Choose a password">
      {data ? (
        <Form submit="Set password and sign in" wide onSubmit={accept}>
          <p className="wrap-anywhere text-muted">
            You will sign in to this hub as <b className="font-medium text-ink">{data.name}</b>.
          </p>
          <PlainHttpWarning />
          <NewPasswordFields name={data.name} autoFocus />
        </Form>
      ) : (
        <Loading />
      )}
    </StandalonePage>
  );
}

export function NewPasswordFields({ name, autoFocus }: { name: string; autoFocus?: boolean }) {
  const secret = { type: "password", autoComplete: "new-password", required: true };
  return (
    <>
      {/* Tells a password manager whose password this is. */}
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

export function newPassword({ text }: FormValues): string {
  if (text("password") !== text("again"))
    throw new FieldError("invalid", "again", "The two passwords differ.");
  return text("password");
}
