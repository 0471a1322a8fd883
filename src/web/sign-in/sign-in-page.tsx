import { useState } from "react";
import type { Account } from "../../protocol/http.ts";
import { request } from "../live/api.ts";
import { Button } from "../ui/button.tsx";
import { Field } from "../ui/field.tsx";
import { Logo } from "../ui/marks.tsx";
import { Notice } from "../ui/notice.tsx";
import { useAction } from "../ui/use-action.ts";

export function SignInPage(props: { problem?: string; onSignedIn(account: Account): void }) {
  const [key, setKey] = useState("");
  const { busy, problem = props.problem, run } = useAction();
  return (
    <main className="flex min-h-dvh bg-panel p-4">
      <form
        className="m-auto w-full max-w-sm space-y-4 rounded-xl border bg-raised p-6 shadow-xs"
        onSubmit={(event) => {
          event.preventDefault();
          void run(async () => props.onSignedIn(await request("session.create", { key })));
        }}
      >
        <Logo className="size-9" />
        <h1 className="font-semibold text-lg">Sign in to Farhand</h1>
        {problem && <Notice tone="error">{problem}</Notice>}
        <Field
          label="API key"
          type="password"
          placeholder="fh_api_…"
          autoComplete="current-password"
          autoFocus
          required
          value={key}
          onChange={(event) => setKey(event.target.value)}
        />
        <Button type="submit" look="primary" className="w-full" disabled={busy}>
          Sign in
        </Button>
        <p className="text-muted text-xs leading-relaxed">
          On the hub's machine,{" "}
          <code className="whitespace-nowrap text-ink">farhand hub key create NAME</code> prints a key, and
          each start of <code className="whitespace-nowrap text-ink">farhand up</code> prints a link.
        </p>
      </form>
    </main>
  );
}
