import { useState } from "react";
import type { Workspace } from "../../protocol/http.ts";
import type { SsoSettings } from "../../protocol/routes/admin.ts";
import { useHubView } from "../live/context.tsx";
import { useChange } from "../live/use-change.ts";
import { useQuery } from "../live/use-query.ts";
import { PlainHttpWarning } from "../sign-in/plain-http-warning.tsx";
import { Button } from "../ui/button.tsx";
import { Select, Tick } from "../ui/controls.tsx";
import { Field } from "../ui/field.tsx";
import { Confirm, type Filled, Form } from "../ui/form.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { Badge } from "../ui/marks.tsx";
import { Notice } from "../ui/notice.tsx";
import { Copyable } from "../ui/secret.tsx";
import { Section } from "../ui/section.tsx";

export function SingleSignOn() {
  const [sso, workspaces] = [useQuery("sso.get", {}), useQuery("workspaces.list", {})];
  const change = useChange(sso);
  const [saved, setSaved] = useState(false);
  const [removing, setRemoving] = useState(false);
  const on = Boolean(sso.data?.settings);
  async function save({ text, ticked }: Filled) {
    setSaved(false);
    await change("sso.set", {
      label: text("label"),
      issuer: text("issuer").trim(),
      client_id: text("client_id"),
      client_secret: text("client_secret") || undefined,
      domains: text("domains")
        .split(/[\s,@]+/)
        .filter(Boolean),
      workspace: text("workspace"),
      trust_addresses: ticked("trust_addresses"),
    });
    setSaved(true);
  }
  return (
    <Section
      title="Single sign-on"
      text="Let people sign in through an OpenID Connect provider. It finds their account by its verified email address. Passwords keep working."
      action={sso.data && <Badge tone={on ? "good" : "plain"}>{on ? "On" : "Off"}</Badge>}
    >
      <Loaded query={sso}>
        {({ settings, redirect_uri }) => (
          <div className="max-w-2xl space-y-4">
            <div className="space-y-1.5">
              <h3 className="font-medium text-[13px]">Redirect URI</h3>
              <Copyable text={redirect_uri} label="Copy the redirect URI" />
              <p className="text-muted text-xs">Register a web application with this at the provider.</p>
            </div>
            <Loaded query={workspaces}>
              {(all) => (
                <Form
                  key={String(on)}
                  submit="Check and save"
                  onSubmit={save}
                  other={on && <Button onClick={() => setRemoving(true)}>Switch off</Button>}
                >
                  <ProviderFields settings={settings} workspaces={all} />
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
      {removing && (
        <Confirm
          title="Switch single sign-on off?"
          verb="Switch off"
          onClose={() => setRemoving(false)}
          onConfirm={() => change("sso.remove", {})}
        >
          The hub forgets these settings. People with no password will need a link from Admin → People to sign
          in again.
        </Confirm>
      )}
    </Section>
  );
}

function ProviderFields({ settings, workspaces }: { settings: SsoSettings | null; workspaces: Workspace[] }) {
  const { workspace } = useHubView().account;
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
      <Tick
        label="Trust this provider's addresses"
        name="trust_addresses"
        hint="For one that doesn't mark them verified, such as Authentik. Only if people can't choose their own address there: they could arrive as someone you invited."
        defaultChecked={settings?.trust_addresses}
      />
      <PlainHttpWarning />
    </>
  );
}
