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

export function dateOf(time: string): string {
  return new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" });
}

export function dateTimeOf(time: string): string {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}
