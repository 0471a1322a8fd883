import {
  anyOf,
  couldBePassword,
  lineBefore,
  looksGenerated,
  matchAt,
  SECRET_WORD,
  type Span,
} from "./patterns.ts";

// Values that are given away by their names: in YAML, JSON, INI, XML, variables, flags, headers, queries and source code.

interface Setting {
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

/** What may follow a secret's name to say which one it is, as in DB_PASSWORD_PROD. */
const WHICH = /_?\d{1,2}|_(?:prod(?:uction)?|staging|dev|test|live|old|new|db|root|admin)/;
const NAME_END = new RegExp(`(?:${SECRET_WORD.source})(?:${WHICH.source})?(?![\\w-])`, "gi");
const AROUND_NAME = new RegExp(`^_|(?:${WHICH.source})$`, "gi");

// These three are tested against a name in lower case, with _ between its words.

/** Whatever has such a name is a secret, even a plain word. */
const PASSWORD_NAME = anyOf(
  /(?:password|passwd|passphrase|secret|_pwd?)$/,
  /(?:^|_)(?:pass|passcode|psk)$/,
  /^(?:pwd|masterauth|(?:root|bind|admin|db)pw|(?:require|ssh|db|pg|mysql|ftp|smtp|root|admin|store|key)pass)$/,
  /(?:api|secret|secret_access)_?key(?:_base)?$/,
  /(?:api|auth|access|refresh|bot)_token$/,
);
/** What has such a name is a secret if it looks generated. */
const KEY_NAME = anyOf(
  /token$/,
  /(?:^|_)(?:credentials?|auth|salt)$/,
  /(?:access|account|app|auth|client|encryption|hmac|licen[sc]e|master|private)_?key(?:_data)?$/,
  /(?:session|shared|signing|subscription)_?key$/,
);
const INNOCENT_NAME = anyOf(
  /(?:^|_)(?:no|has|is|use|ask|show|existing|pull)_?(?:passwd|password|pass|secret|token)$/,
  /(?:^|_)(?:next|page|continuation)_token$/,
  /(?:^|_)(?:public|publishable|site|idempotency|cache|partition|primary|foreign|sort|gpg|host)_key$/,
);

/** What can join a name to its value. Each has a group that is named for it. */
const JOINT = new RegExp(
  anyOf(
    // name = value, "name": value, ['name'] => value, name: string = value, name: &anchor value
    /\\{0,3}["']?\]?[ \t]{0,40}(?::[ \t]?&?[A-Za-z]{3,9}[ \t])?(?<sign>=>|:=|\?=|=(?!=)|:(?!:))[ \t]{0,40}(?:(?<=: )&[\w-]{1,40} (?=[^\s#]))?/,
    // <add key="name" value="…">, and its like in JSON and, over two lines, in Kubernetes, where grep may add a prefix
    /(?<pair>["'][ \t]{1,40}value=|",[ \t]?"value":[ \t]?|["']?,?\r?\n(?: {0,8}\S{1,200}[:\t-](?= ))?[ \t+-]{0,80}"?value"?:[ \t])/,
    /(?<comma>["'],[ \t]{0,40}(?=["']))/,
    /(?<tag>["']?>)/,
    /(?<space>[ \t]{1,40}(?:is[ \t])?)/,
  ),
  "y",
);

const QUOTED = new RegExp(
  `[bru@]?(?:${
    anyOf(
      /"""([^"\r\n]{1,8000})"""/,
      /''(\w[^'\s]{0,8000})''/, // Quotes inside SQL's quotes
      /"((?:[^"\\\r\n]|\\.){0,8000})(?:"|$)/,
      /'((?:[^'\r\n]|''){0,8000})(?:'|$)/,
      /\\{1,3}"([^"\\\r\n]{0,8000})\\/, // JSON inside JSON
    ).source
  })`,
  "dmy",
);
/** A YAML value on the line below its name. */
const BLOCK = /[|>][+-]?[ \t]{0,40}\r?\n[ \t]{1,80}(\S[^\r\n]{0,8000})/dy;
const ELEMENT = /([^<\r\n]{1,8000})<\/|<!\[CDATA\[([^\r\n]{1,8000}?)\]\]>/dy;
/** After the colon in a shell's `${NAME:-default}`. What follows `:?` is a message. */
const SHELL_DEFAULT = /[-=]([^}\r\n]{1,8000})/dy;
/** Functions that take a name and its value. Elsewhere, two strings side by side are only a list. */
const SETTER = /(?:define|[sS]et\w{0,12}|put\w{0,3}|getenv|\.get|fetch)\(\s?["']$/;
/** In `prompt("Password: ")`, the quote closes a string and opens none. */
const CLOSING_QUOTE = /(["'])(?:[\s),;.+%\]]|$)/y;

export function findSettings(text: string): Span[] {
  const spans: Span[] = [];
  for (let name = matchAt(NAME_END, text, 0); name; ) {
    const end = name.index + name[0].length;
    const setting = settingAt(text, end);
    const isSecret = setting && testFor(setting);
    const value = isSecret && valueSpan(text, end + setting.joint.length, setting);
    const found = value && isSecret(text.slice(value.start, value.end));
    if (found) spans.push(value);
    // A long value is not searched again for each name that it holds.
    const skips = value && (found || value.end - value.start > 200);
    name = matchAt(NAME_END, text, skips ? value.end : end);
  }
  return spans;
}

function settingAt(text: string, nameEnd: number): Setting | undefined {
  const joint = matchAt(JOINT, text, nameEnd);
  if (!joint) return undefined;
  const line = lineBefore(text, nameEnd, 120);
  let start = line.length;
  while (start > 0 && /[\w.-]/.test(line.charAt(start - 1))) start--;
  return { before: line.slice(0, start), name: line.slice(start), joint: joint[0], ...joint.groups };
}

/** How to tell whether a setting's value is a secret. Absent: by its name, it is none. */
function testFor({ name, before, sign }: Setting): ((value: string) => boolean) | undefined {
  const words = wordsOf(name);
  // A path, as in grep's "/etc/passwd:root", is no name.
  const isPath = /(?<!\/)\/$/.test(before) && sign !== "=";
  if (isPath || INNOCENT_NAME.test(words) || name === "PWD" || (name === "PASS" && sign !== "="))
    return undefined;
  const isPassword = (value: string) => couldBePassword(value) && !isLabel(value, words);
  if (PASSWORD_NAME.test(words)) return isPassword;
  // A parser has such constants too, as in END_TOKEN = "end".
  if (/^[A-Z\d_]+_TOKEN$/.test(name)) return (value) => isPassword(value) && !/^[a-z]{0,7}$/.test(value);
  const inQuery = /[?&]$/.test(before) && /(?:^|_)(?:key|sig|signature)$/.test(words);
  return KEY_NAME.test(words) || /^[A-Z\d_]+_KEY$/.test(name) || inQuery ? looksGenerated : undefined;
}

function wordsOf(name: string): string {
  return name
    .replace(/([a-z\d])([A-Z])/g, "$1_$2")
    .replace(/[ .-]+/g, "_")
    .replace(AROUND_NAME, "")
    .toLowerCase();
}

/** A label or a constant often has its own name for a value, as in `password: "Password"`. */
function isLabel(value: string, words: string): boolean {
  return !/\d$/.test(value) && wordsOf(value.replace(/:$/, "")) === words;
}

function valueSpan(text: string, at: number, setting: Setting): Span | undefined {
  const { name, before, joint, sign, tag, comma, space } = setting;
  const group = (pattern: RegExp) => {
    const [start, end] = matchAt(pattern, text, at)?.indices?.slice(1).find(Boolean) ?? [];
    return start === undefined || end === undefined ? undefined : { start, end };
  };
  if (tag) return /<[^/<>]*$/.test(before) ? group(ELEMENT) : undefined;
  if (joint === ":" && before.endsWith("${")) return group(SHELL_DEFAULT);
  if (comma && !SETTER.test(before)) return undefined;
  const quote = matchAt(CLOSING_QUOTE, text, at)?.[1];
  if (quote && !joint.includes(quote) && before.split(quote).length % 2 === 0) return undefined;

  const quoted = group(QUOTED) ?? (sign === ":" ? group(BLOCK) : undefined);
  if (quoted) return space && !/^-|password|requirepass/i.test(name) && before.trim() ? undefined : quoted;
  const length = bareValue(text, at, setting)?.length;
  return length ? { start: at, end: at + length } : undefined;
}

// A value with no quotes around it is data in a config file or a log, but an expression in source code and a word in a
// sentence. The kind of text is not known, so the line has to show it. Where it doesn't, the value is masked.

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
function bareValue(text: string, at: number, setting: Setting): string | undefined {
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
