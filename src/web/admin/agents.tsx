import type { ReactNode } from "react";
import { Link } from "wouter";
import { PERMISSION_TITLES, type Permission } from "../../protocol/http.ts";
import { useHub } from "../data/hub.tsx";
import { useRouteMutation, useRouteQuery } from "../data/queries.ts";
import { WebhookHosts } from "../routines/webhook-hosts.tsx";
import { Toggle } from "../ui/controls.tsx";
import { useDialog } from "../ui/dialog.tsx";
import { Confirm } from "../ui/form.tsx";
import { Section } from "../ui/sections.tsx";
import { Badge, ErrorNotice } from "../ui/status.tsx";

export function Agents() {
  const hub = useHub();
  const { agents } = hub.account.hub;
  const [users, models] = [useRouteQuery("users.list", {}), useRouteQuery("models.list", {})];
  const setAgents = useRouteMutation("agents.set");
  const [dialog, open] = useDialog();
  const confirmOff = (
    <Confirm
      title="Switch agents off?"
      submit="Switch off"
      onSubmit={() => hub.request("agents.set", { on: false })}
    >
      Everyone's messages and commands are refused, in every workspace, until it is on again.
    </Confirm>
  );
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
        <ErrorNotice error={setAgents.error ?? users.error ?? models.error} />
        <ul className="divide-y rounded-lg border">
          <Requirement
            title="Agents on this hub"
            text="While this is off, nobody can set an agent to work through the hub."
          >
            <Badge tone={agents ? "good" : "warn"}>{agents ? "On" : "Off"}</Badge>
            <Toggle
              label="Agents on this hub"
              on={agents}
              onChange={(on) => (on ? setAgents.mutate({ on }) : open(confirmOff))}
            />
          </Requirement>
          <Requirement
            title={PERMISSION_TITLES.run}
            text="Each person needs this permission to talk to an agent or run a command."
          >
            <Tally of={holders("run")} page="People" />
          </Requirement>
          <Requirement
            title="Agent execution"
            text="A model of the hub's needs this mark. A machine's own model needs none."
          >
            <Tally of={models.data?.map(({ agent }) => agent)} page="Models" />
          </Requirement>
        </ul>
      </Section>
      <Section title="Terminals">
        <ul className="rounded-lg border">
          <Requirement
            title={PERMISSION_TITLES.terminal}
            text="A permission of its own, for a real shell on a machine."
          >
            <Tally of={holders("terminal")} page="People" />
          </Requirement>
        </ul>
      </Section>
      <WebhookHosts />
      {dialog}
    </>
  );
}

function Requirement({ title, text, children }: { title: string; text: string; children: ReactNode }) {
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
