import { captured, couldBePassword, looksGenerated, type Span } from "./patterns.ts";

// Secrets that are given away by their place: in a URL, a header, a well-known command, SQL or a password file.

interface Syntax {
  /** Comes before the secret, or in the same word. A text without it is not searched. */
  hint: RegExp;
  /** Its group is the secret. Whatever could be tried from many places has a bound, so that no text is slow. */
  pattern: RegExp;
  accept?(value: string): boolean;
}

/** A shell's word: in either kind of quotes, or bare. */
const ARGUMENT = String.raw`(?:'([^'\r\n]{1,500})'|"([^"\r\n]{1,500})"|([^\s'"|;&-][^\s'"|;&]{0,500}))`;
/** The other arguments of the same command. */
const OTHERS = String.raw`\b[^\r\n|;&]{0,300}?[ \t]`;
/** A program's name is also that of its folder, its account and its container. */
const NOT_AN_ARGUMENT = String.raw`(?<!(?<!bin|\.)/|-u |--name )`;

function argument(program: string, flag: string): Syntax {
  return {
    hint: new RegExp(program),
    pattern: new RegExp(`\\b${NOT_AN_ARGUMENT}(?:${program})${OTHERS}${flag}${ARGUMENT}`, "dg"),
  };
}

const SYNTAXES: Syntax[] = [
  // A password may hold an @ of its own, so the last one before the host ends it.
  {
    hint: /:\/\//,
    pattern: /:\/\/[^\s:/?#"'<>[\]]{0,200}:(?!\d{1,5}[/?#])([^\s/"'<>]{1,500}|[^\s@"'<>]{1,100})@[\w[/$%{]/dg,
  },
  { hint: /:\/\//, pattern: /https?:\/\/([\w-]{20,500})(?::|:x-oauth-basic)?@/dg, accept: looksGenerated },
  { hint: /\/webhooks\//, pattern: /discord(?:app)?\.com\/api\/webhooks\/\d{1,30}\/([\w-]{20,500})/dg },
  { hint: /@tcp\(/, pattern: /\w:([^\s:"']{1,200})@tcp\(/dg },
  {
    hint: /authorization/i,
    pattern:
      /authorization\\?["']?\]?(?:[ \t]{0,4}(?:=>|[:=,])[ \t]{0,4}\[?|[ \t]{1,4})\\?["'`]?(?:(?:bearer|basic|token|apikey|bot|negotiate|ntlm)[ \t]([\w.~+/=:|-]{6,8000}))/dgi,
    accept: (value) => couldBePassword(value) && !/^[A-Za-z][a-z]+\.?$|^[A-Z_]+$/.test(value),
  },
  {
    hint: /authorization|bearer/i,
    pattern: /(?:authorization["']?:[ \t]{0,4}["']?|\bbearer[ \t])([\w.~+/=-]{16,8000})/dgi,
    accept: looksGenerated,
  },
  argument("mysql|mariadb|mysqldump|mysqladmin", "-p"),
  argument("sshpass", "-p[ \\t]?"),
  argument("(?:docker|podman|az|registry) login|mongo(?:sh|dump|restore)", "-p[ \\t]"),
  argument("redis-cli|valkey-cli", "-a[ \\t]"),
  argument("ldap(?:search|add|modify)", "-w[ \\t]"),
  argument("sqlcmd", "-P[ \\t]"),
  argument("smbclient|rpcclient", "-U[ \\t]?[\\w.\\\\/-]{1,100}%"),
  argument("htpasswd", "-\\w{0,4}b\\w{0,4}[ \\t]\\S{1,200}[ \\t]\\S{1,100}[ \\t]"),
  // Redis's ACLs, PgBouncer's userlist.txt and Postfix's sasl_passwd
  {
    hint: /user \S+ /i,
    pattern: /\b(?:user|SETUSER|setuser) \S{1,60} (?:on|off) (?:\S{1,60} ){0,4}>(\S{1,200})/dg,
  },
  { hint: /" "/, pattern: /\w" "(md5[\da-f]{32}|SCRAM-SHA-256\$[\w:$+/=]{20,300})"/dg },
  {
    hint: /\]:\d/,
    pattern: /\[[a-z][\w.-]{1,200}\]:(?:25|465|587|2525)[ \t]{1,40}[^\s:]{1,200}:(\S{1,200})$/dgm,
  },
  { hint: /jdbc:/, pattern: /jdbc:oracle:\w{1,10}:\w{1,60}\/([^\s@]{1,200})@/dg },
  // HAProxy, and MySQL's log of its first start
  { hint: /stats/, pattern: /\bstats[ \t]{1,40}auth[ \t]{1,40}[^\s:]{1,60}:(\S{1,200})/dg },
  { hint: /password/, pattern: /password is generated for \S{1,100}: (\S{1,200})/dg, accept: () => true },
  // WordPress's keys hold any character, so they can look like a template or a sentence.
  {
    hint: /define/,
    pattern: /define\( ?'(?:SECURE_AUTH|AUTH|LOGGED_IN|NONCE)_(?:KEY|SALT)', {0,40}'([^'\r\n]{32,200})'/dg,
    accept: () => true,
  },
  {
    hint: /curl/,
    pattern: new RegExp(
      String.raw`\bcurl${OTHERS}(?:-u[ \t]?|--user[ \t=])["']?[^\s:"']{0,200}:([^\s"']{1,500})`,
      "dg",
    ),
  },
  { hint: /echo /, pattern: /\becho ["']?[\w.-]{1,40}:([^\s"']{1,200})["']? ?\| ?(?:sudo )?chpasswd/dg },
  {
    hint: /echo /,
    pattern: new RegExp(
      String.raw`\becho ${ARGUMENT} ?\| ?(?:sudo -S|[^\r\n|]{0,200}--password-stdin)`,
      "dg",
    ),
  },
  {
    hint: /identified/i,
    pattern: /\bidentified (?:with \w{1,40} )?by (?:'([^'\r\n]{1,500})'|"([^"\r\n]{1,500})")/dgi,
  },
  // A password's hash can be cracked, so it counts where shadow and htpasswd keep it.
  { hint: /:!?\$/, pattern: /\w:!?(\$(?:[156y]|2[aby]|apr1|argon2id?)\$[\w$./=,+]{20,200})/dg },
  // ~/.pgpass has host:port:database:user:password.
  {
    hint: /:(?:\d{4,5}|\*):/,
    pattern:
      /(?<![^\s:+])(?:\*|[a-z][\w.-]{0,200}|\d{1,3}(?:\.\d{1,3}){3}):(?:\d{4,5}|\*):(?:\*|[A-Za-z_][\w-]{0,62}):(?:\*|[A-Za-z_][\w.@-]{0,62}):((?:[^\s:\\]|\\.){1,200})$/dgm,
    accept: (value) => couldBePassword(value) && !/^[\da-f]{0,4}(?::[\da-f]{0,4})+(?:\/\d+)?$/.test(value),
  },
];

const COOKIES = /\bcookie["']?:[ \t]{0,4}["']?([^\r\n"']{1,8000})/dgi;
const COOKIE_VALUE = /(?<![^\s;])(?!(?:expires|domain|path)=)[^\s;=]+=([^\s;]+)/dgi;

export const SYNTAX_HINTS = [...SYNTAXES.map(({ hint }) => hint), /cookie/i];

export function findInSyntaxes(text: string): Span[] {
  const cookies = captured(text, COOKIES).flatMap((header) =>
    captured(text.slice(header.start, header.end), COOKIE_VALUE, looksGenerated).map(({ start, end }) => ({
      start: header.start + start,
      end: header.start + end,
    })),
  );
  const others = SYNTAXES.flatMap(({ hint, pattern, accept = couldBePassword }) =>
    hint.test(text) ? captured(text, pattern, accept) : [],
  );
  return [...cookies, ...others];
}
