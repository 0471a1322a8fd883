const ROUGH = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const CENTS = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const SMALL = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export function count(amount: number): string {
  return ROUGH.format(amount);
}

/** Micro-credits as credits, rounded for reading but never to zero. */
export function credits(micro: number): string {
  const amount = micro / 1e6;
  return (amount < 1 ? SMALL : ROUGH).format(amount);
}

/** Credits with two decimals, so that a column lines up. */
export function alignedCredits(micro: number): string {
  return micro > 0 && micro < 100_000 ? credits(micro) : CENTS.format(micro / 1e6);
}

const DAY_MS = 86_400_000;

export function dateOf(time: string): string {
  return new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" });
}

export function dateTimeOf(time: string | number): string {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/** A moment by the reader's clock and calendar, such as "yesterday, 9:05 AM". The year is given only if it is another. */
export function momentOf(time: string | number, { seconds = false, now = Date.now() } = {}): string {
  const date = new Date(time);
  // Rounded, since a day on which the clocks change is not 24 hours long.
  const days = Math.round(
    (new Date(time).setHours(0, 0, 0, 0) - new Date(now).setHours(0, 0, 0, 0)) / DAY_MS,
  );
  const year = date.getFullYear() === new Date(now).getFullYear() ? undefined : "numeric";
  const day =
    ["yesterday", "today", "tomorrow"][days + 1] ??
    date.toLocaleDateString(undefined, { year, month: "short", day: "numeric" });
  return `${day}, ${date.toLocaleTimeString(undefined, { timeStyle: seconds ? "medium" : "short" })}`;
}
