import { bareValue, type Setting } from "./bare-values.ts";
import { anyOf, lineBefore, matchAt, type Span } from "./span.ts";
import { couldBePassword, looksGenerated, SECRET_WORD } from "./values.ts";

// Values that are given away by their names: in YAML, JSON, INI, XML, variables, flags, headers, queries and source code.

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
