import { UserPlus } from "lucide-react";
import { formatCredits, parseCredits } from "../../protocol/credits.ts";
import { PERMISSION_TITLES, Permission } from "../../protocol/http.ts";
import type { User, UserChange } from "../../protocol/routes/admin.ts";
import { changesFrom } from "../data/changes.ts";
import { useHub } from "../data/hub.tsx";
import { useRouteMutation, useRouteQuery } from "../data/queries.ts";
import { Checkbox, Select, Toggle } from "../ui/controls.tsx";
import { DialogButton, SecretModal, useDialog } from "../ui/dialog.tsx";
import { atField } from "../ui/field-errors.tsx";
import { Confirm, Field, FormModal, type FormValues } from "../ui/form.tsx";
import { credits } from "../ui/format.ts";
import { MenuItem, MenuSeparator, RowMenu } from "../ui/menu.tsx";
import { type Column, DialogItem, QueryTable, RowTitle, Section } from "../ui/sections.tsx";
import { Badge, ErrorNotice } from "../ui/status.tsx";

export function People() {
  const hub = useHub();
  const { user: me, workspace } = hub.account;
  const [users, workspaces] = [useRouteQuery("users.list", {}), useRouteQuery("workspaces.list", {})];
  const update = useRouteMutation("users.update");
  const [dialog, open] = useDialog();
  const showLink = (name: string, { link }: { link: string }) =>
    open(
      <SecretModal title={`Send this link to ${name}`} what="link" secret={link}>
        It sets their password once, within seven days. The hub sends no email.
      </SecretModal>,
    );

  async function invite(values: FormValues) {
    const person = { ...readPerson(values), workspace: values.text("workspace") };
    showLink(person.name, await hub.request("users.invite", person));
  }

  const permit = (user: User, permission: Permission, on: boolean) =>
    update.mutate({ user: user.id, [on ? "grant" : "withdraw"]: [permission] });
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
  function menu(user: User) {
    const { id, name } = user;
    const self = id === me.id;
    return (
      <RowMenu of={name}>
        <DialogItem text="Edit…">
          <FormModal
            title={`Edit ${name}`}
            submit="Save"
            onSubmit={(values) =>
              hub.request("users.update", { user: id, ...readChange(user, values, self) })
            }
          >
            <Field
              label="Name"
              name="name"
              maxLength={64}
              required
              defaultValue={name}
              hint="They sign in with it, and a machine's remote.terminal_users goes by it."
            />
            <PersonFields user={user} self={self} />
          </FormModal>
        </DialogItem>
        {user.disabled ? (
          <MenuItem onClick={() => update.mutate({ user: id, disabled: false })}>Enable</MenuItem>
        ) : (
          <>
            <DialogItem text="New password link…">
              <Confirm
                title={`Make a password link for ${name}?`}
                submit="Make the link"
                danger={false}
                onSubmit={async () => showLink(name, await hub.request("users.reset", { user: id }))}
              >
                Whoever opens it chooses a new password and is signed in as {name}.
              </Confirm>
            </DialogItem>
            <MenuSeparator />
            <DialogItem text="Sign out everywhere…" danger>
              <Confirm
                title={`Sign ${name} out everywhere?`}
                submit="Sign out"
                onSubmit={() => hub.request("users.signOut", { user: id })}
              >
                Their browsers, approved command lines and unused links end now, and the turns, commands and
                shells begun with them stop. Keys that they made themselves keep working.
              </Confirm>
            </DialogItem>
            {!self && (
              <DialogItem text="Disable…" danger>
                <Confirm
                  title={`Disable ${name}?`}
                  submit="Disable"
                  onSubmit={() => hub.request("users.update", { user: id, disabled: true })}
                >
                  They are signed out everywhere, and their keys are refused until you enable them again.
                  Their turns, commands and shells stop.
                </Confirm>
              </DialogItem>
            )}
          </>
        )}
        {!self && (
          <DialogItem text="Delete…" danger>
            <DeletePerson user={user} />
          </DialogItem>
        )}
      </RowMenu>
    );
  }

  return (
    <Section
      title="People"
      text="Everyone with an account on this hub, and what they may do."
      action={
        <DialogButton text="Invite" look="primary" icon={UserPlus}>
          <FormModal title="Invite someone" submit="Create invitation" onSubmit={invite}>
            <div className="grid gap-4 sm:grid-cols-2">
              <Field label="Name" name="name" maxLength={64} required />
              <Select
                label="Workspace"
                name="workspace"
                defaultValue={workspace.id}
                options={workspaces.data ?? [workspace]}
              />
            </div>
            <PersonFields />
          </FormModal>
        </DialogButton>
      }
    >
      <ErrorNotice error={update.error} />
      <QueryTable
        label="People"
        query={users}
        columns={[
          { title: "Person", kind: "main", cell: personTitle },
          { title: "Signs in by", minor: true, cell: describeSignIn },
          ...toggles,
          { title: "Credits this month", kind: "number", minor: true, cell: describeSpending },
        ]}
        menu={menu}
      />
      {dialog}
    </Section>
  );
}

function DeletePerson({ user: { id, name, machines } }: { user: User }) {
  const hub = useHub();
  return (
    <FormModal
      title={`Delete ${name}?`}
      submit="Delete"
      danger
      onSubmit={({ ticked }) =>
        hub.request("users.delete", { user: id, remove_machines: ticked("machines") })
      }
    >
      <p className="text-muted leading-relaxed">
        Their work stops. Their keys, their runs and the hub's copies of their chats, shared ones too, go for
        good. Usage and the audit log keep their entries. To keep everything, disable them instead.
      </p>
      {machines > 0 && (
        <Checkbox
          name="machines"
          required
          label={`Remove ${machines === 1 ? "the machine" : `the ${machines} machines`} that they own`}
          hint="To keep one on the hub, first enrol it again with another key."
        />
      )}
    </FormModal>
  );
}

function personTitle({ name, email, workspaces, admin, disabled }: User) {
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

const HINTS: Record<Permission, string> = {
  run: "Talk to agents and run commands, within each machine's rules.",
  terminal: "Get a real shell, on machines that allow it.",
};

/** The fields for editing a person, or with no `user` for inviting one. */
function PersonFields({ user, self }: { user?: User; self?: boolean }) {
  return (
    <>
      <div className="grid gap-4 sm:grid-cols-2">
        <Field
          label="Email"
          name="email"
          type="email"
          placeholder="Optional"
          defaultValue={user?.email ?? ""}
          hint={
            user?.has_sso ? "Changing it unlinks their single sign-on." : "What single sign-on knows them by."
          }
        />
        <Field
          label="Monthly budget"
          name="budget"
          inputMode="decimal"
          placeholder="No limit"
          defaultValue={typeof user?.budget === "number" ? formatCredits(user.budget) : ""}
          hint="In credits, for the hub's models."
        />
      </div>
      <fieldset aria-label="Rights" className="space-y-2">
        {Permission.options.map((name) => (
          <Checkbox
            key={name}
            name={name}
            label={PERMISSION_TITLES[name]}
            hint={HINTS[name]}
            defaultChecked={user?.permissions.includes(name)}
          />
        ))}
        <Checkbox
          name="admin"
          label="Admin"
          hint={self ? "Only another admin can take this from you." : "Change anything on this hub."}
          defaultChecked={user?.admin}
          disabled={self}
        />
      </fieldset>
    </>
  );
}

function readPerson({ text, ticked }: FormValues) {
  return {
    name: text("name"),
    email: text("email") || null,
    budget: text("budget").trim() ? atField("budget", () => parseCredits(text("budget"))) : null,
    permissions: Permission.options.filter(ticked),
    admin: ticked("admin"),
  };
}

/** Only what was changed in the form, which opened with `user`. */
function readChange(user: User, values: FormValues, self: boolean): UserChange {
  const { permissions, admin, ...rest } = readPerson(values);
  const grant = permissions.filter((one) => !user.permissions.includes(one));
  const withdraw = Permission.options.filter(
    (one) => user.permissions.includes(one) && !permissions.includes(one),
  );
  return changesFrom(
    { ...user, grant: [], withdraw: [] },
    { ...rest, admin: self || admin, grant, withdraw },
  );
}
