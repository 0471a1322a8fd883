import { anyOf } from "./span.ts";

// What tells a secret from whatever else can stand in its place.

/** How a secret's name ends. */
export const SECRET_WORD =
  /pass(?:word|wd|phrase|code)?|pwd?|secret|token|key(?:[_-]?(?:base|data))?|credentials?|psk|salt|auth|sig(?:nature)?/i;

const PLACEHOLDER = anyOf(
  /^\$(?:[A-Z_][A-Z0-9_]*|[a-z_]+(?:[A-Z][a-z]+)*|\d)$|^\$[a-z_]+(?:->|\[|\.)|^`/, // A variable
  /\$[{(]|\{\{|\{%|<%|#\{|^%\(|^%\w+%$|^(?:%[sdvq]\W?)+$|^\{[\w.]*\}$|^@\w+@$|^__\w+__$/, // A template
  /^<[^<>]*>$|^\[[A-Za-z ]*\]$|^\([a-z ]+\)$|^[*xX\u2022.\u2026#?_-]+$|\.\.\.$|^PASSWORD$|^ENC\[/, // Hidden already
  /^(?:~|\.{1,2})\/|^\/(?:[a-z]{2,12}|Users)\/[\w./-]*$|^[A-Z]:\\|^[a-z]+:\/\/|^arn:/, // Where it is kept
  /^[\w./-]{1,200}\.(?:key|pem|crt|p12|pub|json)$|^id_(?:rsa|ecdsa|ed25519)/, // A key's file
);

const NO_VALUE =
  /^(?:true|false|yes|no|on|off|null|nil|none|undefined|empty|unset|required|optional|enabled|disabled|redacted|filtered|hidden|masked|change[_-]?me|placeholder|example|todo|string|str|text|bytes|bool(?:ean)?|int|number|any|unknown|object|secretstr|\d{1,3}|your[_ -].*|.*[_ -]here)$/i;

/** What the system's own files and messages have after "passwd:", "Password:" or "secret:". */
const SYSTEM_WORD = /^(?:files|compat|amd64|arm64|unchanged|incorrect|missing|expired|timeout|[a-z]+:)$/;

const PROSE =
  /(?:^| )(?:the|an?|is|of|for|to|or|and|not|be|must|too|with|your|you|new|pass(?:word|phrase)s?|failed|invalid|denied|error)(?:[ .,:]|$)/i;

/** Whether something that is called a password could be one. */
export function couldBePassword(value: string): boolean {
  if (value.length < 3 || !/[\p{L}\p{N}]/u.test(value)) return false;
  return (
    !PLACEHOLDER.test(value) &&
    !NO_VALUE.test(value) &&
    !SYSTEM_WORD.test(value) &&
    !(/^\D* \D*$/.test(value.slice(0, 200)) && PROSE.test(value))
  );
}

/** Whether a value looks generated. Names such as `token` and `key` are used for too much else to decide alone. */
export function looksGenerated(value: string): boolean {
  if (value.length < 8 || /\s/.test(value) || !couldBePassword(value)) return false;
  const [hasDigit, hasLetter] = [/\d/.test(value), /[A-Za-z]/.test(value)];
  if (value.length < 16) return hasDigit && hasLetter && !/^[A-Za-z_.-]+\d{1,2}$/.test(value);
  if (hasDigit) return !/^[\d.]+\.\d+$/.test(value);
  // A long name is in camel case, with few capitals, or has signs between its words. Random letters are neither.
  const capitals = value.replace(/[^A-Z]/g, "").length / value.length;
  return /^[a-z]+$/.test(value) || (capitals > 0.3 && /[a-z]/.test(value));
}
