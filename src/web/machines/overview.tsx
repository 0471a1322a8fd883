import type { ReactNode } from "react";
import type { Inspection, Machine, Sample } from "../../protocol/records.ts";
import { useMethodQuery } from "../data/queries.ts";
import { Fact, Facts, Section } from "../ui/sections.tsx";
import { MachineAnswer } from "./machine-answer.tsx";
import { Labels } from "./machines-page.tsx";

export function Overview({ machine }: { machine: Machine }) {
  const { id, hostname, online, os, arch, version, owner, labels } = machine;
  const query = useMethodQuery("machine.inspect", { machine: id }, { enabled: online });
  const inspection = online && !query.error && query.data;
  return (
    <>
      <MachineAnswer machine={machine} query={query}>
        {(found) => <Vitals {...found} />}
      </MachineAnswer>
      <FactList
        title="Machine"
        facts={{
          Hostname: hostname,
          System: os && `${os}, ${arch}`,
          Uptime: inspection && formatUptime(inspection.uptime),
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
      {inspection && <Limits {...inspection} />}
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

const [WIDTH, HEIGHT] = [240, 48];
const SHORTEST_SPAN_SECONDS = 300;

interface GaugeProps {
  label: string;
  history: Sample[];
  field: "load" | "memory" | "disk";
  /** What counts as full. */
  capacity: number;
  format(amount: number): string;
  of: string;
}

/** A current reading, with a graph of its recent history. */
function Gauge({ label, history, field, capacity, format, of }: GaugeProps) {
  const now = history.at(-1)?.[field] ?? 0;
  const span = Math.max(SHORTEST_SPAN_SECONDS, history[0]?.ago ?? 0);
  const top = Math.max(capacity, ...history.map((sample) => sample[field])) || 1;
  const points = history.map((sample) => [
    WIDTH * (1 - sample.ago / span),
    1 + (HEIGHT - 2) * (1 - sample[field] / top),
  ]);
  const line = points.join(" ");
  return (
    <figure aria-label={label} className="rounded-lg border p-3">
      <figcaption className="text-muted text-xs">{label}</figcaption>
      <p className="mt-1 truncate">
        <span className="font-semibold text-lg tabular-nums">{format(now)}</span>{" "}
        <span className="text-muted text-xs">{of}</span>
      </p>
      <svg
        role="img"
        aria-label={`${label} over the last ${Math.round(span / 60)} minutes`}
        viewBox={`0 0 ${WIDTH} ${HEIGHT}`}
        preserveAspectRatio="none"
        className={`mt-2 h-12 w-full rounded-sm bg-panel ${now > capacity * 0.9 ? "text-warn" : "text-accent"}`}
      >
        <polygon
          points={`${points[0]?.[0]},${HEIGHT} ${line} ${WIDTH},${HEIGHT}`}
          fill="currentColor"
          opacity={0.14}
        />
        <polyline
          points={line}
          fill="none"
          stroke="currentColor"
          strokeWidth={1.5}
          vectorEffect="non-scaling-stroke"
        />
      </svg>
      <p className="mt-1 flex justify-between text-[11px] text-muted">
        <span>{Math.round(span / 60)} min ago</span>
        <span>now</span>
      </p>
    </figure>
  );
}
