import { request } from "../live/api.ts";
import { restart } from "../live/restart.ts";
import { useQuery } from "../live/use-query.ts";
import { Button } from "../ui/button.tsx";
import { CardPage } from "../ui/card-page.tsx";
import { type Filled, Form } from "../ui/form.tsx";
import { Loading } from "../ui/loaded.tsx";
import { Notice } from "../ui/notice.tsx";
import { NewPasswordFields, newPassword } from "./new-password.tsx";
import { PlainHttpWarning } from "./plain-http-warning.tsx";

export function InvitationPage({ token }: { token: string }) {
  const { data, problem } = useQuery("invitation.read", { token });
  function leave() {
    // The token stays in the address until now, so that the page outlives a reload.
    history.replaceState(null, "", location.pathname);
    restart();
  }
  async function accept(filled: Filled) {
    await request("invitation.accept", { token, password: newPassword(filled) });
    leave();
  }
  if (problem)
    return (
      <CardPage title="This link did not work">
        <Notice tone="error">{problem}</Notice>
        <Button className="h-9 w-full" onClick={leave}>
          Go to sign-in
        </Button>
      </CardPage>
    );
  return (
    <CardPage title="Choose a password">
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
    </CardPage>
  );
}
