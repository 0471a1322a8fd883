import { duration } from "../../base/time.ts";
import { capitalised } from "../../present/settings.ts";
import type { Inspection, Machine, Sample } from "../../protocol/records.ts";
import { useMethodQuery } from "../data/queries.ts";
import { Fact, Facts, Section } from "../ui/sections.tsx";
import { Ago } from "../ui/time.tsx";
import { MachineAnswer } from "./machine-answer.tsx";
import { Labels } from "./machine-row.tsx";
import { Running } from "./running.tsx";

export function Overview({ machine }: { machine: Machine }) {
  const { id, hostname, online, os, arch, version, owner, labels } = machine;
  const query = useMethodQuery("machine.inspect", { machine: id }, { enabled: online });
  const inspection = online && !query.error && query.data;
  return (
    <>
      <MachineAnswer machine={machine} query={query}>
        {(found) => <Vitals {...found} asOf={query.asOf} />}
      </MachineAnswer>
      {inspection && !query.asOf && <Running machine={machine} />}
      <Section title="Machine">
        <Facts>
          <Fact name="Hostname">{hostname}</Fact>
          <Fact name="System">{os && `${os}, ${arch}`}</Fact>
          <Fact name="Uptime">{inspection && duration(inspection.uptime * 1_000)}</Fact>
          <Fact name="Farhand">{version}</Fact>
          <Fact name="Owner">{owner?.name ?? "Nobody: it is shared"}</Fact>
          <Fact name="Labels">
            <span className="flex flex-wrap gap-1">
              {Object.keys(labels).length > 0 ? <Labels machine={machine} /> : "None"}
            </span>
          </Fact>
          <Fact name="Id">
            <code className="text-xs leading-5">{id}</code>
          </Fact>
        </Facts>
      </Section>
      {inspection && <Limits {...inspection} />}
    </>
  );
}

function Vitals({ history, cpus, memory, disk, asOf }: Inspection & { asOf?: number }) {
  const readings = { history, asOf };
  return (
    <div className="grid gap-3 sm:grid-cols-3">
      <Gauge field="load" {...readings} capacity={cpus} of={`on ${cpus} CPU${cpus > 1 ? "s" : ""}`} />
      <Gauge field="memory" {...readings} capacity={memory} of={`of ${gibibytes(memory)}`} />
      <Gauge
        field="disk"
        {...readings}
        capacity={disk.size}
        of={`of ${gibibytes(disk.size)} at ${disk.path}`}
      />
    </div>
  );
}

function Limits({ limits, unconfined_because }: Inspection) {
  const paths = (list: string[]) =>
    list.length > 0 ? <code className="text-xs leading-5">{list.join(", ")}</code> : "None";
  return (
    <Section title="Limits">
      <Facts>
        <Fact name="Remote work">
          {limits.enabled ? "Enabled" : <span className="text-warn">Disabled</span>}
        </Fact>
        <Fact name="Scope">
          {limits.scope === "system" ? "The whole machine, with approvals" : "Only the roots"}
        </Fact>
        <Fact name="Roots">{paths(limits.roots)}</Fact>
        <Fact name="Also readable">{paths(limits.read_roots)}</Fact>
        <Fact name="Directories">{limits.require_trust ? "Must be trusted" : "Any under the roots"}</Fact>
        <Fact name="Highest mode">
          <span className="capitalize">{limits.max_mode}</span>
        </Fact>
        <Fact name="Terminal">{limits.terminal ? "Allowed" : "Off"}</Fact>
        <Fact name="Sandbox">
          <span className={unconfined_because ? "text-warn" : "text-good"}>
            {unconfined_because ? `None: ${unconfined_because}` : "Works"}
          </span>
        </Fact>
      </Facts>
    </Section>
  );
}

function gibibytes(bytes: number): string {
  return `${(bytes / 2 ** 30).toFixed(bytes < 2 ** 36 ? 1 : 0)} GiB`;
}

const [WIDTH, HEIGHT] = [240, 48];
const SHORTEST_SPAN_SECONDS = 300;

interface GaugeProps {
  history: Sample[];
  /** When the history ends. Absent: now. */
  asOf?: number;
  field: "load" | "memory" | "disk";
  /** What counts as full. */
  capacity: number;
  of: string;
}

/** The latest reading, with a graph of its recent history. */
function Gauge({ history, asOf, field, capacity, of }: GaugeProps) {
  const label = capitalised(field);
  const latest = history.at(-1)?.[field] ?? 0;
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
        <span className="font-semibold text-lg tabular-nums">
          {field === "load" ? latest.toFixed(2) : gibibytes(latest)}
        </span>{" "}
        <span className="text-muted text-xs">{of}</span>
      </p>
      <svg
        role="img"
        aria-label={`${label} over ${duration(span * 1_000)}`}
        viewBox={`0 0 ${WIDTH} ${HEIGHT}`}
        preserveAspectRatio="none"
        className={`mt-2 h-12 w-full rounded-sm bg-panel ${latest > capacity * 0.9 ? "text-warn" : "text-accent"}`}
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
        <span>
          {duration(span * 1_000)} {asOf ? "earlier" : "ago"}
        </span>
        {asOf ? (
          <span>
            read <Ago time={asOf} />
          </span>
        ) : (
          <span>now</span>
        )}
      </p>
    </figure>
  );
}
