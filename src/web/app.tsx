import { CloudOff } from "lucide-react";
import { lazy, Suspense, useCallback, useEffect, useRef, useState } from "react";
import { Route, Switch } from "wouter";
import { isKind, messageOf } from "../base/errors.ts";
import {
  type Account,
  INVITATION_FRAGMENT,
  SIGN_IN_FRAGMENT,
  SSO_FAILURE_FRAGMENT,
  SSO_FAILURES,
} from "../protocol/http.ts";
import { request } from "./live/api.ts";
import { HubProvider } from "./live/context.tsx";
import { Shell } from "./shell/shell.tsx";
import { InvitationPage } from "./sign-in/invitation-page.tsx";
import { SignInPage } from "./sign-in/sign-in-page.tsx";
import { Button } from "./ui/button.tsx";
import { EmptyState } from "./ui/empty-state.tsx";

const DevicePage = lazy(() => import("./device/device-page.tsx"));

type Entry =
  | { state: "loading" }
  | { state: "in"; account: Account }
  | { state: "invited"; token: string }
  | { state: "out"; problem?: string }
  | { state: "unreachable"; problem: string };

export function App() {
  const [entry, setEntry] = useState<Entry>({ state: "loading" });
  const latest = useRef<Promise<Entry>>(undefined);
  const enter = useCallback(() => {
    const finding = findEntry();
    latest.current = finding;
    void finding.then((found) => latest.current === finding && setEntry(found));
  }, []);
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
    case "invited":
      return <InvitationPage key={entry.token} token={entry.token} />;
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
          <Switch>
            <Route path="/device">
              <Suspense>
                <DevicePage />
              </Suspense>
            </Route>
            <Route component={Shell} />
          </Switch>
        </HubProvider>
      );
  }
}

async function findEntry(): Promise<Entry> {
  if (location.hash.startsWith(INVITATION_FRAGMENT))
    return { state: "invited", token: location.hash.slice(INVITATION_FRAGMENT.length) };
  const failure = takeFragment(SSO_FAILURE_FRAGMENT);
  let problem = Object.entries(SSO_FAILURES).find(([name]) => name === failure)?.[1];
  const token = takeFragment(SIGN_IN_FRAGMENT);
  if (token) {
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

/** What follows `prefix` in the address, from which it is then removed. */
function takeFragment(prefix: string): string | undefined {
  const { hash, pathname, search } = location;
  if (!hash.startsWith(prefix)) return undefined;
  history.replaceState(null, "", pathname + search);
  return hash.slice(prefix.length);
}
