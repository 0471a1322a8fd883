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
import { InvitationPage, SignInPage } from "./account/sign-in.tsx";
import { request } from "./data/api.ts";
import { HubProvider } from "./data/hub.tsx";
import { Shell } from "./shell/shell.tsx";
import { Button } from "./ui/button.tsx";
import { EmptyState } from "./ui/status.tsx";

const DevicePage = lazy(() => import("./account/device-page.tsx"));

type SignInState =
  | { state: "loading" }
  | { state: "in"; account: Account }
  | { state: "invited"; token: string }
  | { state: "out"; problem?: string }
  | { state: "unreachable"; problem: string };

export function App() {
  const [signIn, setSignIn] = useState<SignInState>({ state: "loading" });
  const latest = useRef<Promise<SignInState>>(undefined);
  const check = useCallback(() => {
    const finding = checkSignIn();
    latest.current = finding;
    void finding.then((found) => latest.current === finding && setSignIn(found));
  }, []);
  const setAccount = useCallback(
    (account: Account | undefined) => setSignIn(account ? { state: "in", account } : { state: "out" }),
    [],
  );
  useEffect(() => {
    check();
    // A link pasted into a tab that already shows the app changes only the fragment.
    addEventListener("hashchange", check);
    return () => removeEventListener("hashchange", check);
  }, [check]);

  switch (signIn.state) {
    case "loading":
      return null;
    case "invited":
      return <InvitationPage key={signIn.token} token={signIn.token} />;
    case "out":
      return <SignInPage problem={signIn.problem} onSignedIn={setAccount} />;
    case "unreachable":
      return (
        <main className="flex h-dvh">
          <EmptyState icon={CloudOff} title="The hub did not answer" text={signIn.problem}>
            <Button onClick={check}>Try again</Button>
          </EmptyState>
        </main>
      );
    case "in":
      return (
        // Each sign-in has its own CSRF token. In each workspace it gets a new connection and an empty cache.
        <HubProvider
          key={`${signIn.account.csrf} ${signIn.account.workspace.id}`}
          account={signIn.account}
          onSignInChanged={setAccount}
        >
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

async function checkSignIn(): Promise<SignInState> {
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

/** Removes a fragment that starts with `prefix` from the address, and gives the rest of it. */
function takeFragment(prefix: string): string | undefined {
  const { hash, pathname, search } = location;
  if (!hash.startsWith(prefix)) return undefined;
  history.replaceState(null, "", pathname + search);
  return hash.slice(prefix.length);
}
