/** How long ago a time was, such as "5 minutes ago". */
export function timeAgo(time: string | number, now = Date.now()): string {
  const minutes = Math.floor((now - new Date(time).getTime()) / 60_000);
  if (minutes < 1) return "just now";
  const format = new Intl.RelativeTimeFormat("en");
  if (minutes < 60) return format.format(-minutes, "minute");
  const hours = Math.floor(minutes / 60);
  if (hours < 48) return format.format(-hours, "hour");
  const days = Math.floor(hours / 24);
  if (days < 60) return format.format(-days, "day");
  return days < 730
    ? format.format(-Math.floor(days / 30), "month")
    : format.format(-Math.floor(days / 365), "year");
}

const UNITS = [
  ["day", 86_400],
  ["hour", 3_600],
  ["minute", 60],
  ["second", 1],
] as const;

/** A length of time in its largest unit and, if it is hours or days, the next: "5 minutes", "3 days, 4 hours". */
export function duration(ms: number): string {
  const seconds = Math.max(1, Math.ceil(ms / 1_000));
  const largest = UNITS.findIndex(([, size]) => seconds >= size);
  let left = seconds;
  return UNITS.slice(largest, largest + (seconds < 3_600 ? 1 : 2))
    .flatMap(([unit, size]) => {
      const amount = Math.floor(left / size);
      left %= size;
      return amount > 0 ? `${amount} ${unit}${amount > 1 ? "s" : ""}` : [];
    })
    .join(", ");
}
