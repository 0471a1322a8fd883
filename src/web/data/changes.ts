/**
 * The values in a form that differ from those that it opened with.
 * Sending only these keeps a form that was left open from undoing what someone else has changed since.
 */
export function changesFrom<T extends object>(
  opened: { [Name in keyof NoInfer<T>]?: unknown },
  now: T,
): Partial<T> {
  const names = Object.keys(now) as (keyof T)[];
  const changed = names.filter(
    (name) => JSON.stringify(now[name] ?? null) !== JSON.stringify(opened[name] ?? null),
  );
  return Object.fromEntries(changed.map((name) => [name, now[name]])) as Partial<T>;
}
