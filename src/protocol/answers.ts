// The short answers that the agents of a fan-out give, and when two of them are one.

export const SUBMIT_ANSWER = "submit_answer";
export const MAX_ANSWER_LENGTH = 100;

/** Bold text and code. The stars of a glob next to a slash are neither. */
const MARKED = /(?<![\w/*])\*\*(?!\s)([^*]*[^*\s/])\*\*(?![\w/*])|`([^`]+)`/g;
const WRAPPED = /^(?:([*_])(\p{L}[\p{L}\p{N} .]*)\1|["\u201c]([^"\u201c\u201d]+)["\u201d])(\.?)$/u;
const FULL_STOP = /(?<=[\p{L}\p{N}%)])[.\u3002]$/u;
const PLAIN_WORD = /^\p{L}+(?:['\u2019-]\p{L}+)*[,;:]?$/u;
/** After a number, case has a meaning: 5 MB is not 5 Mb, and 5M is not 5m. */
const UNIT = /(?<=\d) (?=(?:%|[a-z]|[kmgtp]i?b(?:ps|\/s)?|m[swv]|[kmg]hz)(?:[\s,;:)]|$))/gi;

/** An answer without what a model dresses it in: spare spaces, Markdown, quotes and a final full stop. */
export function tidyAnswer(answer: string): string {
  const spaced = answer.normalize().replace(/\s+/g, " ").trim();
  return spaced.replace(MARKED, "$1$2").replace(WRAPPED, "$2$3$4").trim().replace(FULL_STOP, "");
}

/** Equal for answers that differ only in how they are written. Paths, flags, versions and units keep their case. */
export function answerKey(answer: string): string {
  const words = tidyAnswer(answer).replace(UNIT, "").split(" ");
  return words.map((word) => (PLAIN_WORD.test(word) ? word.toLowerCase() : word)).join(" ");
}
