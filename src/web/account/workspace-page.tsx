import { Plus, Users } from "lucide-react";
import type { Workspace } from "../../protocol/http.ts";
import type { Output } from "../../protocol/routes/table.ts";
import { useHub } from "../data/hub.tsx";
import { useRouteQuery } from "../data/queries.ts";
import { Checkbox } from "../ui/controls.tsx";
import { DialogButton } from "../ui/dialog.tsx";
import { Confirm, Field, FormModal, type FormValues } from "../ui/form.tsx";
import { RowMenu } from "../ui/menu.tsx";
import { SettingsPage } from "../ui/page.tsx";
import { DialogItem, QueryTable, RowTitle, Section } from "../ui/sections.tsx";
import { Badge, EmptyState } from "../ui/status.tsx";

export default function WorkspacePage() {
  const { workspace, workspace_admin, user } = useHub().account;
  return (
    <SettingsPage title="Workspace">
      <Members workspace={workspace} manager={workspace_admin || user.admin} />
    </SettingsPage>
  );
}

type Member = Output<"members.list">[number];
const ADMINS_MAY = "An admin of the workspace manages its members and its shared machines.";

export function Members(props: { workspace: Workspace; manager: boolean }) {
  const { id: workspace, name } = props.workspace;
  const members = useRouteQuery("members.list", { workspace });
  const hub = useHub();
  const me = hub.account;

  // An unticked box says nothing, so that adding an admin again does not demote them.
  const add = ({ text, ticked }: FormValues) =>
    hub.request("members.put", { workspace, user: text("user").trim(), admin: ticked("admin") || undefined });
  const addButton = (
    <DialogButton text="Add a member" look="primary" icon={Plus}>
      <FormModal title={`Add a member to ${name}`} submit="Add" onSubmit={add}>
        <Field
          label="Name"
          name="user"
          required
          pattern=".*\S.*"
          hint="Someone with an account on this hub. New people are invited under Admin → People."
        />
        <Checkbox label="Admin" name="admin" hint={ADMINS_MAY} />
      </FormModal>
    </DialogButton>
  );
  const isMeHere = ({ id }: Member) => id === me.user.id && workspace === me.workspace.id;
  const menu = (member: Member) =>
    props.manager &&
    (!member.hub_admin || (me.user.admin && !isMeHere(member))) && (
      <RowMenu of={member.name}>
        {!member.hub_admin && (
          <DialogItem text={member.admin ? "Make a member…" : "Make an admin…"}>
            <Confirm
              title={`Make ${member.name} ${member.admin ? "an ordinary member" : "an admin"}?`}
              submit="Change role"
              danger={false}
              onSubmit={() =>
                hub.request("members.update", { workspace, user: member.id, admin: !member.admin })
              }
            >
              {ADMINS_MAY}
            </Confirm>
          </DialogItem>
        )}
        {!isMeHere(member) && (
          <DialogItem text="Remove…" danger>
            <Confirm
              title={`Remove ${member.name}?`}
              submit="Remove"
              onSubmit={() => hub.request("members.remove", { workspace, user: member.id })}
            >
              Their keys and sign-ins in {name} end now, and their turns, commands and shells there stop.
              Their machines and chats stay.
            </Confirm>
          </DialogItem>
        )}
      </RowMenu>
    );
  return (
    <Section
      title={`Members of ${name}`}
      text="They see the workspace's machines, and the chats that are shared with it."
      action={props.manager && addButton}
    >
      <QueryTable
        label="Members"
        query={members}
        empty={<EmptyState icon={Users} title="No members" />}
        columns={[
          {
            title: "Name",
            kind: "main",
            cell: ({ id, name }) => (
              <RowTitle name={name}>{id === me.user.id && <Badge>You</Badge>}</RowTitle>
            ),
          },
          {
            title: "Role",
            cell: ({ admin, hub_admin }) => (hub_admin ? "Hub admin" : admin ? "Admin" : "Member"),
          },
        ]}
        menu={menu}
      />
    </Section>
  );
}
