import { Pencil } from "lucide-react";
import { useState } from "react";
import type { Machine } from "../../protocol/records.ts";
import { nameOf } from "../../protocol/records.ts";
import { useHubView } from "../live/context.tsx";
import { PageHeader } from "../shell/page-header.tsx";
import { Button } from "../ui/button.tsx";
import { PresenceDot } from "../ui/marks.tsx";
import { AuditLog } from "./audit-log.tsx";
import { EditMachine } from "./edit-machine.tsx";
import { MachineTabs } from "./machine-tabs.tsx";
import { Overview } from "./overview.tsx";

/** A machine's page, but for its direct chat. */
export default function Inspector({ machine, tab }: { machine: Machine; tab: "overview" | "audit" }) {
  const { user, workspace_admin } = useHubView().account;
  const [editing, setEditing] = useState(false);
  return (
    <>
      <PageHeader>
        <title>{`${nameOf(machine)} · Farhand`}</title>
        <PresenceDot online={machine.online} />
        <h1 className="flex-1 truncate font-semibold">{nameOf(machine)}</h1>
        {(workspace_admin || machine.owner?.id === user.id) && (
          <Button icon={Pencil} onClick={() => setEditing(true)}>
            Edit
          </Button>
        )}
      </PageHeader>
      <MachineTabs machine={machine.id} />
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it */}
      <div tabIndex={0} className="min-h-0 flex-1 overflow-y-auto -outline-offset-2">
        <div className="mx-auto max-w-4xl space-y-6 p-4 md:p-6">
          {tab === "audit" ? <AuditLog machine={machine} /> : <Overview machine={machine} />}
        </div>
      </div>
      {editing && <EditMachine machine={machine} onClose={() => setEditing(false)} />}
    </>
  );
}
