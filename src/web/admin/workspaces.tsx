import { ArrowLeft, Plus } from "lucide-react";
import { Link, useLocation, useRoute } from "wouter";
import type { Workspace } from "../../protocol/http.ts";
import { Members } from "../account/workspace-page.tsx";
import { useHub } from "../data/hub.tsx";
import { useRouteQuery } from "../data/queries.ts";
import { DialogButton } from "../ui/dialog.tsx";
import { Confirm, Field, FormModal } from "../ui/form.tsx";
import { MenuItem, RowMenu } from "../ui/menu.tsx";
import { DialogItem, QueryTable, Section } from "../ui/sections.tsx";
import { Badge, Loaded, Notice } from "../ui/status.tsx";

export function Workspaces() {
  const [, params] = useRoute("/admin/workspaces/:id");
  return params ? <OneWorkspace id={params.id} /> : <WorkspaceList />;
}

function OneWorkspace({ id }: { id: string }) {
  return (
    <div className="space-y-4">
      <Link
        href="/admin/workspaces"
        className="flex w-fit items-center gap-1 text-[13px] text-muted hover:text-ink"
      >
        <ArrowLeft className="size-3.5" /> All workspaces
      </Link>
      <Loaded query={useRouteQuery("workspaces.list", {})}>
        {(all) => {
          const workspace = all.find((known) => known.id === id);
          return workspace ? (
            <Members workspace={workspace} manager />
          ) : (
            <Notice tone="info">There is no such workspace.</Notice>
          );
        }}
      </Loaded>
    </div>
  );
}

function WorkspaceList() {
  const [, navigate] = useLocation();
  const workspaces = useRouteQuery("workspaces.list", {});
  const hub = useHub();
  const current = hub.account.workspace.id;
  const subject = ({ id, name }: Workspace) => (
    <>
      <Link href={`/admin/workspaces/${id}`} className="font-medium hover:underline">
        {name}
      </Link>{" "}
      {id === current && <Badge>Current</Badge>}
    </>
  );
  const menu = ({ id, name }: Workspace) => (
    <RowMenu of={name}>
      <MenuItem onClick={() => navigate(`/admin/workspaces/${id}`)}>Members</MenuItem>
      {id !== current && (
        <DialogItem text="Delete…" danger>
          <Confirm
            title={`Delete ${name}?`}
            submit="Delete"
            onSubmit={() => hub.request("workspaces.delete", { workspace: id })}
          >
            Its keys and the hub's copies of its chats go for good. First remove its machines, and give anyone
            who is in no other workspace another.
          </Confirm>
        </DialogItem>
      )}
    </RowMenu>
  );
  const addButton = (
    <DialogButton text="New workspace" look="primary" icon={Plus}>
      <FormModal
        title="New workspace"
        submit="Create"
        onSubmit={({ text }) => hub.request("workspaces.create", { name: text("name") })}
      >
        <Field label="Name" name="name" maxLength={64} hint="You are its first member." required />
      </FormModal>
    </DialogButton>
  );
  return (
    <Section title="Workspaces" text="Each has its own members, machines and chats." action={addButton}>
      <QueryTable
        label="Workspaces"
        query={workspaces}
        columns={[
          { title: "Name", kind: "main", cell: subject },
          { title: "Members", kind: "number", cell: ({ members }) => members },
          { title: "Machines", kind: "number", cell: ({ machines }) => machines },
        ]}
        menu={menu}
      />
    </Section>
  );
}
