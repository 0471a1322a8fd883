import { useState } from "react";
import type { Workspace } from "../../protocol/http.ts";
import type { SsoSettings } from "../../protocol/routes/admin.ts";
import { changesFrom } from "../data/changes.ts";
import { useHub } from "../data/hub.tsx";
import { useRouteQuery } from "../data/queries.ts";
import { Button, Copyable } from "../ui/button.tsx";
import { Checkbox, Select } from "../ui/controls.tsx";
import { useDialog } from "../ui/dialog.tsx";
import { Confirm, Field, Form, type FormValues, PlainHttpWarning } from "../ui/form.tsx";
import { Section } from "../ui/sections.tsx";
import { Badge, Loaded, Notice } from "../ui/status.tsx";

export function SingleSignOn() {
  const [sso, workspaces] = [useRouteQuery("sso.get", {}), useRouteQuery("workspaces.list", {})];
  const hub = useHub();
  const [saved, setSaved] = useState(false);
  const [dialog, open] = useDialog();
  const on = Boolean(sso.data?.settings);
  // The form follows the hub's settings. From the first edit they are held, so a refresh keeps what was typed.
  const [held, hold] = useState<SsoSettings | null>();
  const shown = held === undefined ? (sso.data?.settings ?? null) : held;
  async function save({ text, ticked }: FormValues) {
    setSaved(false);
    const typed = {
      label: text("label"),
      issuer: text("issuer").trim(),
      client_id: text("client_id"),
      domains: text("domains")
        .split(/[\s,@]+/)
        .filter(Boolean),
      workspace: text("workspace"),
      trust_addresses: ticked("trust_addresses"),
    };
    // A secret goes with the issuer that was on show as it was typed.
    const secret = text("client_secret")
      ? { client_secret: text("client_secret"), issuer: typed.issuer }
      : {};
    if (shown && on) await hub.request("sso.update", { ...changesFrom(shown, typed), ...secret });
    else await hub.request("sso.set", { ...typed, ...secret });
    setSaved(true);
    hold(undefined);
  }
  const confirmOff = (
    <Confirm
      title="Switch single sign-on off?"
      submit="Switch off"
      onSubmit={() => hub.request("sso.remove", {}).then(() => hold(undefined))}
    >
      The hub forgets these settings. People with no password will need a link from Admin → People to sign in
      again.
    </Confirm>
  );
  return (
    <Section
      title="Single sign-on"
      text="Let people sign in through an OpenID Connect provider. It finds their account by its verified email address. Passwords keep working."
      action={sso.data && <Badge tone={on ? "good" : "plain"}>{on ? "On" : "Off"}</Badge>}
    >
      <Loaded query={sso}>
        {({ redirect_uri }) => (
          <div className="max-w-2xl space-y-4" onInput={() => hold(shown)}>
            <div className="space-y-1.5">
              <h3 className="font-medium text-[13px]">Redirect URI</h3>
              <Copyable text={redirect_uri} label="Copy the redirect URI" />
              <p className="text-muted text-xs">Register a web application with this at the provider.</p>
            </div>
            <Loaded query={workspaces}>
              {(all) => (
                <Form
                  key={JSON.stringify(shown)}
                  submit="Check and save"
                  onSubmit={save}
                  other={on && <Button onClick={() => open(confirmOff)}>Switch off</Button>}
                >
                  <ProviderFields settings={shown} workspaces={all} />
                  {saved && on && (
                    <Notice tone="info">
                      Saved. Try it in a private window: only a sign-in tests the client's ID and secret.
                    </Notice>
                  )}
                </Form>
              )}
            </Loaded>
          </div>
        )}
      </Loaded>
      {dialog}
    </Section>
  );
}

function ProviderFields({ settings, workspaces }: { settings: SsoSettings | null; workspaces: Workspace[] }) {
  const { workspace } = useHub().account;
  return (
    <>
      <div className="grid gap-4 sm:grid-cols-2">
        <Field
          label="Provider name"
          name="label"
          hint="Shown on the sign-in button."
          maxLength={40}
          required
          defaultValue={settings?.label}
        />
        <Field
          label="Issuer URL"
          name="issuer"
          type="url"
          placeholder="https://id.example.com"
          required
          defaultValue={settings?.issuer}
        />
        <Field label="Client ID" name="client_id" required defaultValue={settings?.client_id} />
        <Field
          label="Client secret"
          name="client_secret"
          type="password"
          autoComplete="new-password"
          hint={settings ? "Empty keeps the stored one, for the same issuer." : "Empty for a public client."}
        />
        <Field
          label="Domains that join uninvited"
          name="domains"
          placeholder="example.com, example.org"
          hint="They arrive with no permissions. Empty: nobody."
          defaultValue={settings?.domains.join(", ")}
        />
        <Select
          label="Workspace that they join"
          name="workspace"
          options={workspaces}
          defaultValue={settings?.workspace ?? workspace.id}
        />
      </div>
      <Checkbox
        label="Trust this provider's addresses"
        name="trust_addresses"
        hint="For one that doesn't mark them verified, such as Authentik. Only if people can't choose their own address there: they could arrive as someone you invited."
        defaultChecked={settings?.trust_addresses}
      />
      {settings && !workspaces.some(({ id }) => id === settings.workspace) && (
        <Notice tone="warning">
          The workspace that people joined has been deleted, so nobody can join. Choose another, and save.
        </Notice>
      )}
      <PlainHttpWarning />
    </>
  );
}
