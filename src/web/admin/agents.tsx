import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { PERMISSION_TITLES, type Permission } from "../../protocol/http.ts";
import { useHubView } from "../live/context.tsx";
import { useChange } from "../live/use-change.ts";
import { useQuery } from "../live/use-query.ts";
import { Toggle } from "../ui/controls.tsx";
import { Confirm } from "../ui/form.tsx";
import { Badge } from "../ui/marks.tsx";
import { Notice } from "../ui/notice.tsx";
import { Section } from "../ui/section.tsx";
import { useAction } from "../ui/use-action.ts";

export function Agents() {
  const { agents } = useHubView().account.hub;
  const [users, models] = [useQuery("users.list", {}), useQuery("models.list", {})];
  const change = useChange();
  const { problem = users.problem ?? models.problem, run } = useAction();
  const [stopping, setStopping] = useState(false);
  const holders = (permission: Permission) =>
    users.data
      ?.filter(({ disabled }) => !disabled)
      .map(({ permissions }) => permissions.includes(permission));
  return (
    <>
      <Section
        title="Agents"
        text="Three switches stand between a person and an agent. The hub checks them on every request, and each machine's own rules apply as well."
      >
        {problem && <Notice tone="error">{problem}</Notice>}
        <ul className="divide-y rounded-lg border">
          <Gate
            title="Agents on this hub"
            text="While this is off, nobody can set an agent to work through the hub."
          >
            <Badge tone={agents ? "good" : "warn"}>{agents ? "On" : "Off"}</Badge>
            <Toggle
              label="Agents on this hub"
              on={agents}
              onChange={(on) => (on ? run(() => change("agents.set", { on })) : setStopping(true))}
            />
          </Gate>
          <Gate
            title={PERMISSION_TITLES.run}
            text="Each person needs this permission to talk to an agent or run a command."
          >
            <Tally of={holders("run")} page="People" />
          </Gate>
          <Gate
            title="Agent execution"
            text="A model of the hub's needs this mark. A machine's own model needs none."
          >
            <Tally of={models.data?.map(({ agent }) => agent)} page="Models" />
          </Gate>
        </ul>
      </Section>
      <Section title="Terminals">
        <ul className="rounded-lg border">
          <Gate
            title={PERMISSION_TITLES.terminal}
            text="A permission of its own, for a real shell on a machine."
          >
            <Tally of={holders("terminal")} page="People" />
          </Gate>
        </ul>
      </Section>
      {stopping && (
        <Confirm
          title="Switch agents off?"
          verb="Switch off"
          onClose={() => setStopping(false)}
          onConfirm={() => change("agents.set", { on: false })}
        >
          Everyone's messages and commands are refused, in every workspace, until it is on again.
        </Confirm>
      )}
    </>
  );
}

function Gate({ title, text, children }: { title: string; text: string; children: ReactNode }) {
  return (
    <li className="flex items-center gap-4 px-4 py-3 text-[13px]">
      <div className="flex-1">
        <h3 className="font-medium">{title}</h3>
        <p className="text-muted leading-5">{text}</p>
      </div>
      <div className="flex items-center gap-x-3 gap-y-1.5 max-sm:flex-col max-sm:items-end">{children}</div>
    </li>
  );
}

function Tally({ of, page }: { of: boolean[] | undefined; page: "People" | "Models" }) {
  const on = of?.filter(Boolean).length;
  return (
    <>
      {of && <Badge tone={on ? "good" : "warn"}>{of.length ? `${on} of ${of.length}` : "None"}</Badge>}
      <Link
        href={`/admin/${page.toLowerCase()}`}
        className="w-12 text-right font-medium text-accent hover:underline"
      >
        {page}
      </Link>
    </>
  );
}
