import picomatch from "picomatch";
import {
  type Disk,
  expandHome,
  isUnder,
  lastSegment,
  matchesWildcards,
  normalise,
  type PathAccess,
} from "./paths.ts";
import type { GateMode, Permissions, Rule, RuleList, Subject } from "./rule-grammar.ts";

interface TextRule extends Rule {
  pieces: string[];
}

interface PathRule extends Rule {
  /** The directory before the first wildcard, as written and as it really is. Empty: the session's directory. */
  bases: string[];
  /** Text that every matching path holds. Most rules are ruled out by it alone. */
  literal: string;
  /** Tests what follows the base. */
  fits(rest: string): boolean;
}

/** The rules of permissions.yaml, made ready to match. Their order never matters. */
export class RuleBook {
  readonly mode: GateMode;
  readonly self: Permissions["self"];
  private readonly texts: Record<RuleList, TextRule[]>;
  private readonly paths: Record<RuleList, PathRule[]>;

  constructor(
    readonly permissions: Permissions,
    home: string,
    { realPath }: Pick<Disk, "realPath">,
  ) {
    this.mode = permissions.mode;
    this.self = permissions.self;
    const onPaths = ({ subject }: Rule) => subject === "read" || subject === "write";
    const each = <T>(compile: (list: RuleList) => T) => ({
      allow: compile("allow"),
      ask: compile("ask"),
      deny: compile("deny"),
    });
    this.texts = each((list) => permissions[list].filter((rule) => !onPaths(rule)).map(textRule));
    this.paths = each((list) =>
      permissions[list].filter(onPaths).map((rule) => pathRule(rule, list, home, realPath)),
    );
  }

  /** The rule `reads`, if the list has it. */
  onReads(list: RuleList): Rule | undefined {
    return this.texts[list].find(({ subject }) => subject === "nothing");
  }

  /** The rules that match a path. An allow rule must match the real path; a deny or ask may match it as it was named. */
  onPath(list: RuleList, tool: string, { kind, path, named }: PathAccess, directory: string): Rule[] {
    const forms = list === "allow" || named === path ? [path] : [path, named];
    const own = this.paths[list].filter(
      (rule) =>
        rule.subject === kind &&
        (rule.tool ?? tool) === tool &&
        forms.some((form) => covers(rule, form, directory)),
    );
    const reads = kind === "read" && this.onReads(list);
    return reads ? [...own, reads] : own;
  }

  /** The directories under which a deny or ask rule can match a path. */
  guardedDirectories(): string[] {
    return [...this.paths.deny, ...this.paths.ask].flatMap(({ bases }) => bases);
  }

  /** The first rule that matches a command. `git *` also matches bare `git`. */
  onCommand(list: RuleList, text: string): Rule | undefined {
    const padded = `${text} `;
    return this.texts[list].find(
      ({ subject, pieces }) =>
        subject === "command" &&
        (matchesWildcards(text, pieces) || (pieces.at(-1) === "" && matchesWildcards(padded, pieces))),
    );
  }

  /** A rule that a command could match, of which only the start is known. */
  onCommandStarting(list: RuleList, start: string): Rule | undefined {
    return this.texts[list].find(
      ({ subject, pieces: [head = "", ...rest] }) =>
        subject === "command" &&
        (`${head} `.startsWith(start) || (rest.length > 0 && start.startsWith(head))),
    );
  }

  /** The first rule that matches a host or a web address, in any letter case. */
  onText(list: RuleList, tool: string, subject: Subject, text: string): Rule | undefined {
    return this.texts[list].find(
      (rule) =>
        rule.subject === subject &&
        (rule.tool ?? tool) === tool &&
        matchesWildcards(text.toLowerCase(), rule.pieces),
    );
  }
}

function covers({ literal, bases, fits }: PathRule, path: string, directory: string): boolean {
  if (!path.includes(literal)) return false;
  return (bases.length > 0 ? bases : [directory]).some(
    (base) => isUnder(path, base) && fits(path.slice(base.length).replace(/^\//, "")),
  );
}

function textRule(rule: Rule): TextRule {
  const { text, subject, tool, pattern = "*" } = rule;
  return {
    text,
    subject,
    tool,
    pieces: (subject === "command" ? pattern : pattern.toLowerCase()).split("*"),
  };
}

function pathRule(rule: Rule, list: RuleList, home: string, realPath: Disk["realPath"]): PathRule {
  const written = expandHome(rule.pattern ?? "/**", home).replace(/\/$/, "/**");
  // A caller chooses the session's directory, so a relative deny or ask must hold in any.
  const anywhere = written.startsWith("**") || list !== "allow";
  const relative = written.replace(/^\.\//, "");
  const pattern = written.startsWith("/") ? written : anywhere ? `/**/${relative}` : relative;

  const wildcard = pattern.search(/[*?[{]/);
  const cut = pattern.startsWith("/")
    ? wildcard === -1
      ? pattern.length
      : pattern.lastIndexOf("/", wildcard) + 1
    : 0;
  const base = normalise(pattern.slice(0, cut));
  const rest = pattern.slice(cut).replace(/[()|]/g, "\\$&");
  const bases = cut === 0 ? [] : [...new Set([base, realPath(base)])];
  const [literals = ""] = pattern.slice(cut).split(/[[{\\]/);
  const literalParts = [...literals.split(/[*?/]/), bases.length === 1 ? lastSegment(base) : ""];
  // To deny a directory by name is to deny what is in it.
  const shapes = list === "allow" || /[*?]/.test(lastSegment(rest)) ? [rest] : [rest, `${rest}/**`];
  let globs: RegExp[] | undefined;
  return {
    text: rule.text,
    subject: rule.subject,
    tool: rule.tool,
    pattern: rule.pattern,
    bases,
    literal: literalParts.reduce((longest, next) => (next.length > longest.length ? next : longest)),
    fits(tail) {
      if (rest === "" && list !== "allow") return true;
      if (rest === "" || tail === "") return rest === "**" || rest === tail;
      globs ??= shapes.map((shape) =>
        picomatch.makeRe(shape, { dot: true, nonegate: true, noextglob: true, flags: "s" }),
      );
      return globs.some((glob) => glob.test(tail));
    },
  };
}
