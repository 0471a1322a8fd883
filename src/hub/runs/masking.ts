/** Hides the secrets in what no machine has masked: a reply, or an alert. The patterns are large, and so load at first need. */
export async function masked(text: string): Promise<string> {
  const { findSecrets } = await import("../../secrets/find.ts");
  return findSecrets(text).reduceRight(
    (rest, { start, end }) => `${rest.slice(0, start)}[secret]${rest.slice(end)}`,
    text,
  );
}
