import { CloudOff } from "lucide-react";
import { useCallback, useEffect, useState } from "react";
import { isKind, messageOf } from "../protocol/errors.ts";
import { type Account, SIGN_IN_FRAGMENT } from "../protocol/http.ts";
import { request } from "./live/api.ts";
import { HubProvider } from "./live/context.tsx";
import { Shell } from "./shell/shell.tsx";
import { SignInPage } from "./sign-in/sign-in-page.tsx";
import { Button } from "./ui/button.tsx";
import { EmptyState } from "./ui/empty-state.tsx";

type Entry =
  | { state: "loading" }
  | { state: "in"; account: Account }
  | { state: "out"; problem?: string }
  | { state: "unreachable"; problem: string };

export function App() {
  const [entry, setEntry] = useState<Entry>({ state: "loading" });
  const enter = useCallback(() => void findEntry().then(setEntry), []);
  const leave = useCallback(() => setEntry({ state: "out" }), []);
  useEffect(() => {
    enter();
    // A link pasted into a tab that already shows the app changes only the fragment.
    addEventListener("hashchange", enter);
    return () => removeEventListener("hashchange", enter);
  }, [enter]);

  switch (entry.state) {
    case "loading":
      return null;
    case "out":
      return (
        <SignInPage problem={entry.problem} onSignedIn={(account) => setEntry({ state: "in", account })} />
      );
    case "unreachable":
      return (
        <main className="flex h-dvh">
          <EmptyState icon={CloudOff} title="The hub did not answer" text={entry.problem}>
            <Button onClick={enter}>Try again</Button>
          </EmptyState>
        </main>
      );
    case "in":
      return (
        <HubProvider key={entry.account.csrf} account={entry.account} onSignedOut={leave}>
          <Shell />
        </HubProvider>
      );
  }
}

async function findEntry(): Promise<Entry> {
  let problem: string | undefined;
  if (location.hash.startsWith(SIGN_IN_FRAGMENT)) {
    const token = location.hash.slice(SIGN_IN_FRAGMENT.length);
    history.replaceState(null, "", location.pathname);
    // A used link does no harm to a browser that is signed in already.
    await request("session.create", { key: token }).catch((error) => {
      problem = isKind(error, "auth") ? "That link has been used or has expired." : messageOf(error);
    });
  }
  try {
    return { state: "in", account: await request("session.get", {}) };
  } catch (error) {
    return isKind(error, "auth")
      ? { state: "out", problem }
      : { state: "unreachable", problem: messageOf(error) };
  }
}
