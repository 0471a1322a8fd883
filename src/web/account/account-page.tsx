import { useState } from "react";
import { PERMISSION_TITLES, Permission } from "../../protocol/http.ts";
import type { Output } from "../../protocol/routes/table.ts";
import { signOut } from "../data/api.ts";
import { useHub } from "../data/hub.tsx";
import { useRouteQuery } from "../data/queries.ts";
import { DialogButton } from "../ui/dialog.tsx";
import { Confirm, Field, FormModal, type FormValues, PlainHttpWarning } from "../ui/form.tsx";
import { credits } from "../ui/format.ts";
import { SettingsPage } from "../ui/page.tsx";
import { Fact, Facts, Section } from "../ui/sections.tsx";
import { Badge, Loaded, Notice } from "../ui/status.tsx";
import { MyKeys } from "./keys.tsx";
import { NewPasswordFields, newPassword } from "./sign-in.tsx";

export default function AccountPage() {
  const { user } = useHub().account;
  const query = useRouteQuery("account.get", {});
  const granted = Permission.options.filter((permission) => user.permissions.includes(permission));
  return (
    <SettingsPage title="Account">
      <Loaded query={query}>
        {(profile) => (
          <>
            <Section title="Profile">
              <Facts>
                <Fact name="Name">
                  {user.name} {user.admin && <Badge tone="accent">Admin</Badge>}
                </Fact>
                <Fact name="Email">{profile.email ?? <span className="text-muted">None</span>}</Fact>
                <Fact name="Permissions">
                  {granted.map((permission) => PERMISSION_TITLES[permission]).join(", ") || (
                    <span className="text-muted">None. An admin gives them under Admin → People.</span>
                  )}
                </Fact>
                <Fact name="Workspaces">{profile.workspaces.map(({ name }) => name).join(", ")}</Fact>
              </Facts>
            </Section>
            <Credits spent={profile.spent} budget={profile.budget} />
            <MyKeys />
            <Password profile={profile} />
            <SignOutEverywhere />
          </>
        )}
      </Loaded>
    </SettingsPage>
  );
}

function Credits({ spent, budget }: { spent: number; budget: number | null }) {
  const exhausted = budget !== null && spent >= budget;
  return (
    <Section
      title="Credits this month"
      text="For the hub's models, since the first of the month in UTC. A machine's own model costs nothing."
    >
      <div className="space-y-3 rounded-lg border p-4">
        <p className="text-[13px] text-muted">
          <b className="mr-1 font-semibold text-ink text-xl tabular-nums">{credits(spent)}</b>{" "}
          {budget === null ? "credits, with no limit" : `of ${credits(budget)} credits`}
        </p>
        {budget !== null && (
          <div className="h-1.5 overflow-hidden rounded-full bg-wash">
            <div
              className={`h-full ${exhausted ? "bg-bad" : "bg-accent"}`}
              style={{ width: `${exhausted ? 100 : (spent / budget) * 100}%` }}
            />
          </div>
        )}
        {exhausted && (
          <Notice tone="warning">Your budget is spent. An admin can raise it under Admin → People.</Notice>
        )}
      </div>
    </Section>
  );
}

function Password({ profile }: { profile: Output<"account.get"> }) {
  const hub = useHub();
  const [saved, setSaved] = useState(false);
  const title = profile.has_password ? "Change password" : "Set a password";
  async function save(values: FormValues) {
    await hub.request("account.setPassword", {
      current: values.text("current"),
      password: newPassword(values),
    });
    setSaved(true);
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
        <DialogButton text={title} disabled={!profile.full_sign_in}>
          <FormModal title={title} submit="Save password" onSubmit={save}>
            <PlainHttpWarning />
            {profile.has_password && (
              <Field
                label="Current password"
                name="current"
                type="password"
                autoComplete="current-password"
                required
              />
            )}
            <NewPasswordFields name={hub.account.user.name} />
          </FormModal>
        </DialogButton>
      }
    >
      {saved && <Notice tone="info">Your new password is set.</Notice>}
    </Section>
  );
}

function SignOutEverywhere() {
  const { account } = useHub();
  const button = (
    <DialogButton text="Sign out everywhere">
      <Confirm
        title="Sign out everywhere?"
        submit="Sign out"
        onSubmit={() => signOut("session.endAll", account)}
      >
        This ends every browser's sign-in, this one's too, and every command line's that you approved in a
        browser. The turns, commands and shells begun with them stop. Your machines stay enrolled, and keys
        that you made yourself keep working.
      </Confirm>
    </DialogButton>
  );
  return (
    <Section
      title="Sign-ins"
      text="Lost a laptop, or left a browser signed in? End them all."
      action={button}
    />
  );
}
