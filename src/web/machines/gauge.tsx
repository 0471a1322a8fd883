import type { Sample } from "../../protocol/inspection.ts";

const [WIDTH, HEIGHT] = [240, 48];
const SHORTEST_SPAN_SECONDS = 300;

interface Props {
  label: string;
  history: Sample[];
  field: "load" | "memory" | "disk";
  /** What counts as full. */
  capacity: number;
  format(amount: number): string;
  of: string;
}

/** A reading, and the line that it has drawn lately. */
export function Gauge({ label, history, field, capacity, format, of }: Props) {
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
