import type { ReactNode } from "react";
import type { Inspection } from "../../protocol/inspection.ts";
import type { Machine } from "../../protocol/records.ts";
import { useHubView } from "../live/context.tsx";
import { useCall } from "../live/use-call.ts";
import { Fact, Facts, Section } from "../ui/section.tsx";
import { Gauge } from "./gauge.tsx";
import { Labels } from "./labels.tsx";
import { Reached } from "./reached.tsx";

/** It is asked again whenever the hub's lists are, which is at least at each heartbeat. */
export function Overview({ machine }: { machine: Machine }) {
  const { id, hostname, online, os, arch, version, owner, labels } = machine;
  const answered = useCall("machine.inspect", online ? { machine: id } : undefined, useHubView().lists);
  return (
    <>
      <Reached machine={machine} answered={answered}>
        {(found) => <Vitals {...found} />}
      </Reached>
      <FactList
        title="Machine"
        facts={{
          Hostname: hostname,
          System: os && `${os}, ${arch}`,
          Uptime: online && answered.value && formatUptime(answered.value.uptime),
          Farhand: version,
          Owner: owner?.name ?? "Nobody: it is shared",
          Labels:
            Object.keys(labels).length > 0 ? (
              <span className="flex flex-wrap gap-1">
                <Labels machine={machine} />
              </span>
            ) : (
              "None"
            ),
          Id: <code className="text-xs leading-5">{id}</code>,
        }}
      />
      {online && answered.value && <Limits {...answered.value} />}
    </>
  );
}

function Vitals({ history, cpus, memory, disk }: Inspection) {
  return (
    <div className="grid gap-3 sm:grid-cols-3">
      <Gauge
        label="Load"
        history={history}
        field="load"
        capacity={cpus}
        format={(load) => load.toFixed(2)}
        of={`on ${cpus} CPU${cpus > 1 ? "s" : ""}`}
      />
      <Gauge
        label="Memory"
        history={history}
        field="memory"
        capacity={memory}
        format={gibibytes}
        of={`of ${gibibytes(memory)}`}
      />
      <Gauge
        label="Disk"
        history={history}
        field="disk"
        capacity={disk.size}
        format={gibibytes}
        of={`of ${gibibytes(disk.size)} at ${disk.path}`}
      />
    </div>
  );
}

function Limits({ limits, unconfined_because }: Inspection) {
  const paths = (list: string[]) =>
    list.length > 0 ? <code className="text-xs leading-5">{list.join(", ")}</code> : "None";
  return (
    <FactList
      title="Limits"
      facts={{
        "Remote work": limits.enabled ? "Enabled" : <span className="text-warn">Disabled</span>,
        Scope: limits.scope === "system" ? "The whole machine, with approvals" : "Only the roots",
        Roots: paths(limits.roots),
        "Also readable": paths(limits.read_roots),
        Directories: limits.require_trust ? "Must be trusted" : "Any under the roots",
        "Highest mode": <span className="capitalize">{limits.max_mode}</span>,
        Terminal: limits.terminal ? "Allowed" : "Off",
        Sandbox: unconfined_because ? (
          <span className="text-warn">None: {unconfined_because}</span>
        ) : (
          <span className="text-good">Works</span>
        ),
      }}
    />
  );
}

function FactList({ title, facts }: { title: string; facts: Record<string, ReactNode> }) {
  return (
    <Section title={title}>
      <Facts>
        {Object.entries(facts).map(
          ([name, value]) =>
            value && (
              <Fact key={name} name={name}>
                {value}
              </Fact>
            ),
        )}
      </Facts>
    </Section>
  );
}

function gibibytes(bytes: number): string {
  return `${(bytes / 2 ** 30).toFixed(bytes < 2 ** 36 ? 1 : 0)} GiB`;
}

function formatUptime(seconds: number): string {
  const [days, hours, minutes] = [seconds / 86_400, (seconds / 3_600) % 24, (seconds / 60) % 60].map(
    Math.floor,
  );
  return days ? `${days} d ${hours} h` : hours ? `${hours} h ${minutes} min` : `${minutes} min`;
}
