import { type Arguments, takingOptions } from "./options.ts";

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

/** Gives `undefined` unless these arguments can't make the program write or run anything. */
export type Program = (args: readonly string[]) => Reading | undefined;

/** A program that is read-only with these options, and whose operands `judge` accounts for. */
export function program(allowed: string, judge: (given: Arguments) => Reading | undefined): Program {
  const read = takingOptions(allowed);
  return (args) => {
    const given = read(args);
    return given && judge(given);
  };
}

/** A program whose first argument picks one of these. */
export function subcommands(table: Record<string, Program>): Program {
  return ([name = "", ...args]) => (Object.hasOwn(table, name) ? table[name]?.(args) : undefined);
}
