import { UserPlus } from "lucide-react";
import { useState } from "react";
import { PERMISSION_TITLES, Permission } from "../../protocol/http.ts";
import type { User } from "../../protocol/routes/admin.ts";
import { useHub } from "../data/hub.tsx";
import { useRouteMutation, useRouteQuery } from "../data/queries.ts";
import { Button } from "../ui/button.tsx";
import { Select, Toggle } from "../ui/controls.tsx";
import { SecretModal } from "../ui/dialog.tsx";
import { Field, FormModal, type FormValues } from "../ui/form.tsx";
import { credits } from "../ui/format.ts";
import { MenuItem, MenuSeparator, RowMenu } from "../ui/menu.tsx";
import { type Column, RowTitle, Section, Table } from "../ui/sections.tsx";
import { Badge, ErrorNotice, Loaded } from "../ui/status.tsx";
import { PersonDialog, PersonFields, type PersonTask, readPerson } from "./person-dialog.tsx";

export function People() {
  const hub = useHub();
  const { user: me, workspace } = hub.account;
  const [users, workspaces] = [useRouteQuery("users.list", {}), useRouteQuery("workspaces.list", {})];
  const update = useRouteMutation("users.update");
  const [dialog, setDialog] = useState<"invite" | { task: PersonTask; user: User }>();
  const [link, setLink] = useState<{ name: string; url: string }>();
  const close = () => setDialog(undefined);

  async function invite(values: FormValues) {
    const name = values.text("name");
    const invited = await hub.request("users.invite", {
      name,
      workspace: values.text("workspace"),
      ...readPerson(values),
    });
    setLink({ name, url: invited.link });
  }

  const permit = (user: User, permission: Permission, on: boolean) => {
    const permissions = Permission.options.filter((one) =>
      one === permission ? on : user.permissions.includes(one),
    );
    update.mutate({ user: user.id, permissions });
  };
  const toggles = Permission.options.map(
    (permission): Column<User> => ({
      title: PERMISSION_TITLES[permission],
      minor: permission !== "run",
      cell: (user) => (
        <Toggle
          label={`${PERMISSION_TITLES[permission]}: ${user.name}`}
          on={user.permissions.includes(permission)}
          disabled={user.disabled}
          onChange={(on) => permit(user, permission, on)}
        />
      ),
    }),
  );
  const menu = (user: User) => (
    <RowMenu of={user.name}>
      <MenuItem onClick={() => setDialog({ task: "edit", user })}>Edit…</MenuItem>
      {user.disabled ? (
        <MenuItem onClick={() => update.mutate({ user: user.id, disabled: false })}>Enable</MenuItem>
      ) : (
        <>
          <MenuItem onClick={() => setDialog({ task: "reset", user })}>New password link…</MenuItem>
          <MenuSeparator />
          <MenuItem danger onClick={() => setDialog({ task: "sign-out", user })}>
            Sign out everywhere…
          </MenuItem>
          {user.id !== me.id && (
            <MenuItem danger onClick={() => setDialog({ task: "disable", user })}>
              Disable…
            </MenuItem>
          )}
        </>
      )}
    </RowMenu>
  );

  return (
    <Section
      title="People"
      text="Everyone with an account on this hub, and what they may do."
      action={
        <Button look="primary" icon={UserPlus} onClick={() => setDialog("invite")}>
          Invite
        </Button>
      }
    >
      <ErrorNotice error={update.error} />
      <Loaded query={users}>
        {(rows) => (
          <Table
            label="People"
            rows={rows}
            keyOf={({ id }) => id}
            columns={[
              { title: "Person", kind: "main", cell: (user) => <PersonTitle user={user} /> },
              { title: "Signs in by", minor: true, cell: describeSignIn },
              ...toggles,
              { title: "Credits this month", kind: "number", minor: true, cell: describeSpending },
              { title: "Actions", kind: "menu", cell: menu },
            ]}
          />
        )}
      </Loaded>
      {dialog === "invite" && (
        <FormModal title="Invite someone" submit="Create invitation" onSubmit={invite} onClose={close}>
          <div className="grid gap-4 sm:grid-cols-2">
            <Field label="Name" name="name" maxLength={64} autoFocus required />
            <Select
              label="Workspace"
              name="workspace"
              defaultValue={workspace.id}
              options={workspaces.data ?? [workspace]}
            />
          </div>
          <PersonFields />
        </FormModal>
      )}
      {typeof dialog === "object" && (
        <PersonDialog
          {...dialog}
          self={dialog.user.id === me.id}
          onLink={(url) => setLink({ name: dialog.user.name, url })}
          onClose={close}
        />
      )}
      {link && (
        <SecretModal
          title={`Send this link to ${link.name}`}
          what="link"
          secret={link.url}
          onClose={() => setLink(undefined)}
        >
          It sets their password once, within seven days. The hub sends no email.
        </SecretModal>
      )}
    </Section>
  );
}

function PersonTitle({ user: { name, email, workspaces, admin, disabled } }: { user: User }) {
  const places = workspaces.map((workspace) => workspace.name).join(", ") || "In no workspace";
  return (
    <RowTitle name={name} note={email && email !== name ? `${email} · ${places}` : places}>
      {admin && <Badge tone="accent">Admin</Badge>}
      {disabled && <Badge tone="warn">Disabled</Badge>}
    </RowTitle>
  );
}

function describeSignIn({ has_password, has_sso }: User) {
  const ways = [has_password && "Password", has_sso && "Single sign-on"].filter(Boolean);
  return ways.join(", ") || <span className="text-muted">Not set up</span>;
}

function describeSpending({ spent, budget }: User) {
  if (budget === null) return credits(spent);
  return (
    <span className={spent >= budget ? "text-bad" : ""}>
      {credits(spent)} <span className="text-muted">of {credits(budget)}</span>
    </span>
  );
}
