import { ArrowLeft, Plus } from "lucide-react";
import { useState } from "react";
import { Link, useLocation, useRoute } from "wouter";
import type { Workspace } from "../../protocol/http.ts";
import { Members } from "../account/workspace-page.tsx";
import { useHub } from "../data/hub.tsx";
import { useRouteQuery } from "../data/queries.ts";
import { Button } from "../ui/button.tsx";
import { Confirm, Field, FormModal } from "../ui/form.tsx";
import { MenuItem, RowMenu } from "../ui/menu.tsx";
import { Section, Table } from "../ui/sections.tsx";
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
  const [{ create, remove }, setDialog] = useState<{ create?: true; remove?: Workspace }>({});
  const close = () => setDialog({});
  const subject = ({ id, name }: Workspace) => (
    <>
      <Link href={`/admin/workspaces/${id}`} className="font-medium hover:underline">
        {name}
      </Link>{" "}
      {id === current && <Badge>Current</Badge>}
    </>
  );
  const menu = (workspace: Workspace) => (
    <RowMenu of={workspace.name}>
      <MenuItem onClick={() => navigate(`/admin/workspaces/${workspace.id}`)}>Members</MenuItem>
      {workspace.id !== current && (
        <MenuItem danger onClick={() => setDialog({ remove: workspace })}>
          Delete…
        </MenuItem>
      )}
    </RowMenu>
  );
  return (
    <Section
      title="Workspaces"
      text="Each has its own members, machines and chats."
      action={
        <Button look="primary" icon={Plus} onClick={() => setDialog({ create: true })}>
          New workspace
        </Button>
      }
    >
      <Loaded query={workspaces}>
        {(rows) => (
          <Table
            label="Workspaces"
            rows={rows}
            keyOf={({ id }) => id}
            columns={[
              { title: "Name", kind: "main", cell: subject },
              { title: "Members", kind: "number", cell: ({ members }) => members },
              { title: "Machines", kind: "number", cell: ({ machines }) => machines },
              { title: "Actions", kind: "menu", cell: menu },
            ]}
          />
        )}
      </Loaded>
      {create && (
        <FormModal
          title="New workspace"
          submit="Create"
          onClose={close}
          onSubmit={({ text }) => hub.request("workspaces.create", { name: text("name") })}
        >
          <Field
            label="Name"
            name="name"
            maxLength={64}
            hint="You are its first member."
            autoFocus
            required
          />
        </FormModal>
      )}
      {remove && (
        <Confirm
          title={`Delete ${remove.name}?`}
          verb="Delete"
          onClose={close}
          onConfirm={() => hub.request("workspaces.delete", { workspace: remove.id })}
        >
          Its keys and the hub's copies of its chats go for good. Its machines must be removed first.
        </Confirm>
      )}
    </Section>
  );
}
