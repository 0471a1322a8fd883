import { Plus, Users } from "lucide-react";
import { useState } from "react";
import type { Person } from "../../base/ids.ts";
import type { Workspace } from "../../protocol/http.ts";
import { useHub } from "../data/hub.tsx";
import { useRouteQuery } from "../data/queries.ts";
import { Button } from "../ui/button.tsx";
import { Checkbox } from "../ui/controls.tsx";
import { Confirm, Field, FormModal } from "../ui/form.tsx";
import { MenuItem, RowMenu } from "../ui/menu.tsx";
import { SettingsPage } from "../ui/page.tsx";
import { RowTitle, Section, Table } from "../ui/sections.tsx";
import { Badge, EmptyState, Loaded } from "../ui/status.tsx";

export default function WorkspacePage() {
  const { workspace, workspace_admin, user } = useHub().account;
  return (
    <SettingsPage title="Workspace">
      <Members workspace={workspace} manager={workspace_admin || user.admin} />
    </SettingsPage>
  );
}

type Member = Person & { admin: boolean };
const ADMINS_MAY = "An admin of the workspace manages its members and its shared machines.";

export function Members({
  workspace: { id: workspace, name },
  manager,
}: {
  workspace: Workspace;
  manager: boolean;
}) {
  const members = useRouteQuery("members.list", { workspace });
  const hub = useHub();
  const me = hub.account;
  const [dialog, setDialog] = useState<{ add?: true; role?: Member; remove?: Member }>({});
  const close = () => setDialog({});
  const { add, role, remove } = dialog;

  const menu = (member: Member) =>
    manager && (
      <RowMenu of={member.name}>
        <MenuItem onClick={() => setDialog({ role: member })}>
          {member.admin ? "Make a member…" : "Make an admin…"}
        </MenuItem>
        {(member.id !== me.user.id || workspace !== me.workspace.id) && (
          <MenuItem danger onClick={() => setDialog({ remove: member })}>
            Remove…
          </MenuItem>
        )}
      </RowMenu>
    );
  return (
    <Section
      title={`Members of ${name}`}
      text="They see the workspace's machines, and the chats that are shared with it."
      action={
        manager && (
          <Button look="primary" icon={Plus} onClick={() => setDialog({ add: true })}>
            Add a member
          </Button>
        )
      }
    >
      <Loaded query={members}>
        {(rows) => (
          <Table
            label="Members"
            rows={rows}
            keyOf={({ id }) => id}
            empty={<EmptyState icon={Users} title="No members" />}
            columns={[
              {
                title: "Name",
                kind: "main",
                cell: ({ id, name }) => (
                  <RowTitle name={name}>{id === me.user.id && <Badge>You</Badge>}</RowTitle>
                ),
              },
              { title: "Role", cell: ({ admin }) => (admin ? "Admin" : "Member") },
              { title: "Actions", kind: "menu", cell: menu },
            ]}
          />
        )}
      </Loaded>
      {add && (
        <FormModal
          title={`Add a member to ${name}`}
          submit="Add"
          onClose={close}
          onSubmit={async ({ text, ticked }) => {
            const user = text("user").trim();
            // The same route sets a role, so adding an admin again would demote them.
            if (members.data?.some((member) => member.name.toLowerCase() === user.toLowerCase()))
              throw new Error(`${user} is already a member.`);
            await hub.request("members.put", { workspace, user, admin: ticked("admin") });
          }}
        >
          <Field
            label="Name"
            name="user"
            required
            autoFocus
            pattern=".*\S.*"
            hint="Someone with an account on this hub. New people are invited under Admin → People."
          />
          <Checkbox label="Admin" name="admin" hint={ADMINS_MAY} />
        </FormModal>
      )}
      {role && (
        <FormModal
          title={`Make ${role.name} ${role.admin ? "an ordinary member" : "an admin"}?`}
          submit="Change role"
          onClose={close}
          onSubmit={() => hub.request("members.put", { workspace, user: role.id, admin: !role.admin })}
        >
          <p className="text-muted leading-relaxed">{ADMINS_MAY}</p>
        </FormModal>
      )}
      {remove && (
        <Confirm
          title={`Remove ${remove.name}?`}
          verb="Remove"
          onClose={close}
          onConfirm={() => hub.request("members.remove", { workspace, user: remove.id })}
        >
          Their keys and sign-ins in {name} end now, and their turns, commands and shells there stop. Their
          machines and chats stay.
        </Confirm>
      )}
    </Section>
  );
}
