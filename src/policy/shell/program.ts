/** What a read-only command reads. */
export interface Reading {
  files: string[];
  /** It reads the content of everything under them. */
  deep?: boolean;
  /** It tells of the host's mounts, processes, network or services. */
  status?: boolean;
  /** It can't work in a sandbox. */
  service?: boolean;
  /** It obeys the config of the git repository at this directory. */
  repository?: string;
}

export interface Arguments {
  /** Each option that was given, with its values. */
  options: Map<string, string[]>;
  operands: string[];
}

/** Tells what a program reads with these arguments. Undefined: they could make it write or run something. */
export type Program = (args: readonly string[]) => Reading | undefined;

/** A program that is read-only with these options, and whose operands `judge` accounts for. */
export function program(allowed: string, judge: (given: Arguments) => Reading | undefined): Program {
  const read = optionParser(allowed);
  return (args) => {
    const given = read(args);
    return given && judge(given);
  };
}

/** A program whose first argument picks one of these. */
export function subcommands(table: Record<string, Program>): Program {
  return ([name = "", ...args]) => (Object.hasOwn(table, name) ? table[name]?.(args) : undefined);
}

/**
 * Gives a reader of arguments that takes only these options, written as `-abc -n: --all --lines:`.
 * A colon marks one that takes a value, `=` one whose value must be attached, and `-#` allows a bare number, as in `tail -20`.
 */
function optionParser(allowed: string): (args: readonly string[]) => Arguments | undefined {
  const takesValue = new Map<string, boolean>();
  const attachedOnly = new Set(allowed.match(/\w(?==)/g)?.map((letter) => `-${letter}`));
  for (const entry of allowed.split(/\s+/)) {
    const names = entry.startsWith("--")
      ? [entry]
      : (entry.slice(1).match(/.[:=]?/g) ?? []).map((letter) => `-${letter}`);
    for (const name of names) takesValue.set(name.replace(/[:=]$/, ""), /[:=]$/.test(name));
  }

  return (args) => {
    const options = new Map<string, string[]>();
    const operands: string[] = [];
    for (let at = 0; at < args.length; at++) {
      const arg = args[at] ?? "";
      if (arg === "--") return { options, operands: operands.concat(args.slice(at + 1)) };
      if (arg === "-" || !arg.startsWith("-")) operands.push(arg);
      else if (!(takesValue.has("-#") && /^-\d+$/.test(arg))) {
        for (const [name, attached] of split(arg, takesValue)) {
          if (!takesValue.has(name)) return undefined;
          const value =
            attached ??
            (takesValue.get(name) && !attachedOnly.has(name) ? nextValue(args[++at], operands) : "");
          if (value === undefined) return undefined;
          options.set(name, (options.get(name) ?? []).concat(value));
        }
      }
    }
    return { options, operands };
  };
}

/**
 * Some programs take a value as optional, and some stop reading options at their first operand.
 * So the next word counts as a value only if it could be neither an option nor, late in the line, a path.
 */
function nextValue(word: string | undefined, operands: string[]): string | undefined {
  if (word === undefined || /^-[^\d%]/.test(word)) return undefined;
  return operands.length > 0 && /^\.|\//.test(word) ? undefined : word;
}

/** The options in one word, each with the value that is attached to it. */
function split(arg: string, takesValue: Map<string, boolean>): [string, string?][] {
  if (arg.startsWith("--")) {
    const equals = arg.indexOf("=");
    return [equals === -1 ? [arg] : [arg.slice(0, equals), arg.slice(equals + 1)]];
  }
  const found: [string, string?][] = [];
  for (let at = 1; at < arg.length; at++) {
    const name = `-${arg[at]}`;
    if (takesValue.get(name) !== false) return [...found, [name, arg.slice(at + 1) || undefined]];
    found.push([name]);
  }
  return found;
}
