import { anyOf, matchAt } from "./span.ts";
import { looksGenerated, SECRET_WORD } from "./values.ts";

// A value with no quotes around it is data in a config file or a log, but an expression in source code and a word in a
// sentence. The kind of text is not known, so the line has to show it. Where it doesn't, the value is masked.

export interface Setting {
  /** What the line has before the name. */
  before: string;
  /** As it is written, such as `spring.datasource.password`. */
  name: string;
  /** All that is between the name and the value. One of the fields below says what kind it is. */
  joint: string;
  sign?: string;
  pair?: string;
  comma?: string;
  tag?: string;
  space?: string;
}

const WORD = /[^\s\0\u2400]{1,8000}/y;
const REST_OF_LINE = /[^\r\n\0\u2400]{0,200}/y;
const LINE_END = /^\s*$|^\s+[#;]/;
/** Before a name that starts its line there may be a prefix from grep or cat -n, indentation, and a list's or a diff's mark. */
const LINE_START = /(?:^|[:\t])(?: *[#;+-])? *$/;

const EXPRESSION = anyOf(
  /^[&*!@:$]?[A-Za-z_][\w$]*(?:(?:\??\.|::|->)[A-Za-z_][\w$]*)*!?(?:\((?:["'\w$.]*[,)"'(.[]|[a-z_]*$)|\[["'\w:-]+\]|\[$)/, // A call or an index
  /^[&*!@:$]?[A-Za-z_]+\d?(?:(?:\??\.|::|->)#?[A-Za-z_$]+\d?)+!?$/, // A path through objects
  /^[A-Za-z_]+(?:\.[A-Za-z_]+)+[([]|^[a-z]+_[a-z_]+[([]/, // The same, whatever follows
  /^[A-Za-z]+<[A-Za-z&]+(?:[>,<[(]|$)/, // A generic type
  /^[&*!@:]{1,2}[A-Za-z_]+$/, // A pointer, a symbol, or YAML's tag or alias
  /^[([{<]|^(?:await|new|typeof|function|async|lambda|void)$/,
);

/** At a line's end, these are more likely passwords: a bracket that doesn't close there, or plain words with dots. */
const ONLY_LIKE_CODE = anyOf(
  /^[([{<](?=.{0,40}\d)[^"']*[^)\]}>"']$/,
  /^(?!this\.|self\.)[a-z]+(?:\.[a-z]+){2,8}(?<!password|pass|secret|token|key|value|data|result)$/,
  /^[A-Z][a-z]+\.[A-Z][a-z]+\d?!?(?<!Password|Secret|Token|Key|Value|Text|Empty|String)$/,
);

/** What follows a flag in a program's help. */
const FLAG_HELP = /^(?:[A-Z_]+|[A-Z][a-z]+|option|flag|is|to|and|or|for)$|^[<[-]/;

/** The value that starts at `at`, unless it is code or prose. */
export function bareValue(text: string, at: number, setting: Setting): string | undefined {
  const { name, before, joint, space, pair } = setting;
  const startsLine = pair !== undefined || LINE_START.test(before);
  const whole = matchAt(WORD, text, at)?.[0] ?? "";
  const word = withoutSurroundings(whole, setting, startsLine);
  const after = matchAt(REST_OF_LINE, text, at + word.length)?.[0] ?? "";
  const endsLine = LINE_END.test(after);

  if (/^\w+\[["']/.test(whole)) return undefined;
  if (EXPRESSION.test(word) && !(endsLine && ONLY_LIKE_CODE.test(word))) {
    // A variable of the environment holds no code, whatever its value looks like.
    const isVariable = joint === "=" && name === name.toUpperCase() && !/^[([{<]|["']/.test(word);
    return isVariable ? word : undefined;
  }
  if (space) return isArgument(word, setting, startsLine && endsLine) ? word : undefined;
  if (/\b(?:const|let|var|val|final) \$?$/.test(before) || /^(?:self|this)\./.test(name)) return undefined;
  if (!/^[A-Za-z_]+\d?$/.test(word)) return word;

  // What is left could be a variable's name, a word of a sentence, or a weak password.
  const namesSecret = /[a-z][A-Z]|_/.test(word) && SECRET_WORD.test(word);
  const isNumbered = /[a-z]{4}\d$/.test(word) && !namesSecret;
  if (joint === "=") return /^[,)]/.test(after) && !isNumbered ? undefined : word;
  // An assignment in code is nearly always indented, and one in an INI file is not.
  const isAssignment = namesSecret && setting.sign !== ":" && !/(?:^|[:+-])$/.test(before);
  const inCode = /^[,;)]|^ ?[|}?=]/.test(after) || isAssignment;
  if (isNumbered || (endsLine && !inCode)) return word;
  const phrase = `${word}${after}`.replace(/\s#.*/, "").trimEnd();
  // nsswitch.conf has "passwd: files systemd".
  return startsLine && !inCode && name !== "passwd" && /^[\w !-]+$/.test(phrase) ? phrase : undefined;
}

/** Whether a word that only a space parts from the name is its value, as after a flag or a directive. */
function isArgument(word: string, { name, before }: Setting, fillsLine: boolean): boolean {
  if (name.startsWith("--")) return !FLAG_HELP.test(word);
  if (/(?:ENV|SetEnv|(?:fastcgi|uwsgi)_param|login \S+) $/.test(before)) return true;
  if (
    fillsLine &&
    /^(?:requirepass|masterauth|auth_pass|rootpw|bindpw|password)$/.test(name) &&
    !/[#;]/.test(before) &&
    !word.endsWith(".")
  )
    return true;
  return (
    /(?:password|passphrase|token)$/i.test(name) &&
    /^[A-Za-z]/.test(word) &&
    !/[/(]/.test(word) &&
    (looksGenerated(word) || /^[a-z]{5,}\d+$/.test(word))
  );
}

/** Takes off what belongs to the text around a value: the rest of a query, a closing quote or bracket, a comma. */
function withoutSurroundings(word: string, { before, joint }: Setting, startsLine: boolean): string {
  const ends = [
    /[?&]$/.test(before) ? /[&#"'<>)]/ : /&(?:&|[\w.-]{1,40}=)/,
    joint === "=" && !startsLine ? /;|,[\w.-]{1,40}=/ : /;[\w ]{1,40}=/,
    ...(before.includes('"') ? [/(?<!\()\\{0,3}"(?![\w$])|\\n|,"/] : []),
    ...["'", "`"].filter((quote) => before.includes(quote)).map((quote) => new RegExp(`${quote}(?![\\w$])`)),
  ];
  const cut = word.slice(
    0,
    Math.min(word.length, ...ends.map((end) => word.search(end)).filter((at) => at >= 0)),
  );
  // A function's last parameter is followed by a bracket, and in Python by a colon.
  if (/^\w+\):$/.test(cut)) return cut.slice(0, -2);
  const closers = /[([{]/.test(cut) || (startsLine && !/[,;]$/.test(cut)) ? ",;" : ",;)]}";
  let end = cut.length;
  while (end > 0 && closers.includes(cut.charAt(end - 1))) end--;
  return cut.slice(0, end);
}
