// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it looks for
const ESCAPE_SEQUENCE = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))/g;

/** Controls but for tab and newline, and the marks that reorder text. */
const HIDDEN = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Strips from untrusted text everything that could steer a terminal. */
export function plainText(text: string): string {
  return text.replace(ESCAPE_SEQUENCE, "").replace(HIDDEN, "");
}

/** Writes hidden characters as escapes, so that a person sees all of what they approve. */
export function revealText(text: string): string {
  return text.replace(HIDDEN, (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`);
}

/** As `revealText`, and blank space can't push a part of the command out of sight. */
export function revealCommand(command: string): string {
  return revealText(command)
    .replace(/\n\s*\n\s*\n/g, (gap) => `\n[${gap.split("\n").length - 2} blank lines]\n`)
    .replace(/[^\S\n]{40,}/g, (gap) => ` [${gap.length} spaces] `);
}

/** Text as a Markdown code block. The fence is longer than any inside it, so all of it stays text. */
export function fenced(text: string, language = ""): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${text.replace(/\n$/, "")}\n${fence}`;
}
