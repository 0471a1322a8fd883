/** An error or a note, and the machine that it came from. */
interface Remark {
  text: string;
  hostname: string;
}

const SESSION = /machine_[0-9a-f-]{36}_[0-9a-f]+/g;
const LAST_SEEN = /; it (?:was last seen [\w ,]+|has never linked)(?=\.)/g;
const TIME =
  /\d{4}-\d\d-\d\d[T ][\d:.]+Z?|\b\d\d:\d\d:\d\d\b|\b\d+ (?:minute|hour|day)s? ago|(?<=\b(?:in|after) )\d+(?:\.\d+)? (?:s|seconds?|minutes?)\b/g;

/** Each takes one thing that is particular to a machine out of its remark. */
const GENERALISERS: ((text: string, hostname: string) => string)[] = [
  (text) => text.replace(SESSION, "<session>"),
  (text) => text.replace(LAST_SEEN, ""),
  (text) => text.replace(TIME, "<time>"),
  withoutName,
];

function withoutName(text: string, hostname: string): string {
  const [first = "", ...rest] = hostname ? text.split(hostname) : [text];
  return rest.reduce((before, after) => {
    const isPartOfWord = /[\w.-]$/.test(before.slice(-1)) || /^(?:[\w-]|\.\w)/.test(after);
    return before + (isPartOfWord ? hostname : "<machine>") + after;
  }, first);
}

/** Tells which errors and notes say the same but for their own machine's name, session or time. */
export class SharedWording {
  /** The machine that a text came from. A text that came from several names none of them, and has "". */
  private readonly sources = new Map<string, string>();

  constructor(remarks: readonly Remark[]) {
    for (const { text, hostname } of remarks)
      this.sources.set(text, (this.sources.get(text) ?? hostname) === hostname ? hostname : "");
  }

  keyOf(text: string | undefined): string | undefined {
    return text && this.generalise(text, GENERALISERS);
  }

  /** One wording for texts that have the same key. It keeps whatever they all say alike. */
  merge(texts: readonly string[]): string {
    const distinct = [...new Set(texts)];
    const [first = ""] = distinct;
    if (distinct.length < 2) return first;
    const isNeeded = (generaliser: (typeof GENERALISERS)[number]) => {
      const others = GENERALISERS.filter((other) => other !== generaliser);
      const expected = this.generalise(first, others);
      return distinct.some((text) => this.generalise(text, others) !== expected);
    };
    return this.generalise(first, GENERALISERS.filter(isNeeded));
  }

  private generalise(text: string, generalisers: typeof GENERALISERS): string {
    const hostname = this.sources.get(text) ?? "";
    return generalisers.reduce((general, generaliser) => generaliser(general, hostname), text);
  }
}
