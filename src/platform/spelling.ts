import leven from "leven";

/** The known word that was probably meant, if one is within this many slips. */
export function nearestWord(typed: string, known: readonly string[], slips: number): string | undefined {
  // Two swapped letters are a likelier slip than their distance says.
  const letters = (word: string) => [...word].sort().join("");
  const distance = (word: string) => (letters(word) === letters(typed) ? 0 : leven(typed, word));
  return known.toSorted((a, b) => distance(a) - distance(b)).find((word) => distance(word) <= slips);
}
