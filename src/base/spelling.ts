import leven from "leven";

/** The known word that was probably meant, if one is within this many slips. */
export function nearestWord(typed: string, known: readonly string[], slips: number): string | undefined {
  // Two swapped letters are a likelier slip than their distance says.
  const letters = (word: string) => [...word].sort().join("");
  const distance = (word: string) => (letters(word) === letters(typed) ? 0 : leven(typed, word));
  const near = known.filter((word) => distance(word) <= slips);
  return near.sort((a, b) => distance(a) - distance(b))[0];
}
