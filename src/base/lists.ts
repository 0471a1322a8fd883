/** The first `most` names, and how many more there are: "a, b and 3 more". */
export function firstNames(
  names: readonly string[],
  most: number,
  format: (amount: number) => string = String,
): string {
  const first = names.slice(0, most).join(", ");
  return names.length > most ? `${first} and ${format(names.length - most)} more` : first;
}
