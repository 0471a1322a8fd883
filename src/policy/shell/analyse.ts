import { type AndOr, type Command, forEachChild, parse, type Redirect, type SyntaxNode } from "unbash";
import { type Disk, normalise, resolveIn } from "../paths.ts";
import { expandGlob, readWord, type Word } from "./words.ts";
import { unwrap } from "./wrappers.ts";

/** Past any of these a line counts as unreadable, which keeps the analysis of any input quick. */
const BOUNDS = {
  depth: 200,
  characters: 300_000,
  words: 20_000,
  substitutions: 1_000,
  globs: 64,
  places: 16,
};

/** Structure that can't change what a word means. */
// biome-ignore format: it reads as a table
const PLAIN = new Set<SyntaxNode["type"]>([
  "Script", "Statement", "CompoundList", "AndOr", "Pipeline", "Time", "Negation", "Command", "Subshell", "BraceGroup",
  "If", "Elif", "Redirected", "Redirect", "FileDescriptor", "HereString", "HereDoc", "HereDocDelimiter", "HereDocBody",
  "Word", "Literal", "Glob", "SingleQuoted", "DoubleQuoted", "AnsiCQuoted",
]);

/** Bash runs a substitution in an array index, even a quoted one, whenever the text meets arithmetic. */
const HIDDEN_SUBSTITUTION = /\w\[[^\]]{0,64}(\$\(|`)|@P\}/;

export interface Invocation {
  /** With `~` and globs expanded. */
  words: Word[];
  /** As written, but for its quotes. */
  written: Word[];
  /** The directories that it may run in, after any `cd`. Empty: unknown. */
  places: readonly string[];
  /** It is run by another program, such as sudo, and not by the line itself. */
  wrapped: boolean;
}

export interface ShellLine {
  /** Every command found anywhere. */
  invocations: Invocation[];
  /** Absolute, with `..` left in. */
  redirects: { kind: "read" | "write"; path: string }[];
  /** The targets of the other redirects, as written. */
  openTargets: string[];
  /** Every word of it is known: it has no variable, substitution, assignment, loop or function. */
  plain: boolean;
  /** It may run programs that are not among its invocations. */
  opaque: boolean;
  /** It gives a command text of its own as input. */
  fed: boolean;
  /** A function starts copies of itself. */
  forkBomb: boolean;
}

export function analyse(text: string, directory: string, home: string, disk: Disk): ShellLine {
  const reader = new LineReader(directory, home, disk);
  reader.readScript(text, 0);
  const { line, reopensStream } = reader;
  const globs = line.invocations.some(({ words }) => words.some(({ matched }) => matched));
  // A line that writes can change what its own globs match.
  const shifting =
    (reopensStream && line.redirects.length > 0) ||
    (globs && line.redirects.some(({ kind }) => kind === "write"));
  return { ...line, plain: line.plain && !line.opaque && !shifting };
}

class LineReader {
  readonly line: ShellLine = {
    invocations: [],
    redirects: [],
    openTargets: [],
    plain: true,
    opaque: false,
    fed: false,
    forkBomb: false,
  };
  private readonly left = { ...BOUNDS };
  private readonly functions: string[] = [];
  private places: readonly string[];
  /** It writes to /dev/stdout or the like, which is whatever file an earlier redirect put there. */
  reopensStream = false;
  private forking = 0;
  private wrapping = 0;

  constructor(
    directory: string,
    private readonly home: string,
    private readonly disk: Disk,
  ) {
    this.places = [directory];
  }

  readScript(text: string, depth: number): void {
    if (HIDDEN_SUBSTITUTION.test(text)) this.line.opaque = true;
    // The parser is slow on thousands of substitutions that are never closed.
    if (text.split(/\$[({]|[<>]\(/, BOUNDS.substitutions + 1).length > BOUNDS.substitutions)
      this.line.opaque = true;
    else if (this.affords("characters", text.length)) this.visit(parse(text), depth);
  }

  private visit(node: SyntaxNode, depth: number): void {
    // Nested text is parsed again at each level, so each level pays for it.
    const reparsed = node.type.endsWith("Expansion") || node.type === "ProcessSubstitution";
    if (depth > BOUNDS.depth) this.line.opaque = true;
    if (depth > BOUNDS.depth || (reparsed && !this.affords("characters", node.end - node.pos))) return;
    if (!PLAIN.has(node.type) && this.wrapping === 0) this.line.plain = false;
    if (node.type === "Script" && node.errors?.length) this.line.opaque = true;
    if (node.type === "AndOr") {
      this.visitChain(node, depth);
      return;
    }

    const forks =
      (node.type === "Pipeline" && node.commands.length > 1) ||
      (node.type === "Statement" && node.background);
    if (forks) this.forking++;
    if (node.type === "Function") this.functions.push(node.name.value);
    if (node.type === "HereDoc" || node.type === "HereString") this.line.fed = true;
    if (node.type === "Redirect") this.readRedirect(node);
    forEachChild(node, (child) => this.visit(child, depth + 1));
    if (node.type === "Command") this.readCommand(node, depth);
    if (node.type === "Function") this.functions.pop();
    if (forks) this.forking--;
  }

  /** After `cd X &&`, the rest of the chain runs in X alone. After the chain, the cd may have failed. */
  private visitChain({ commands, operators }: AndOr, depth: number): void {
    let everywhere = this.places;
    for (const [index, command] of commands.entries()) {
      if (operators[index - 1] === "||") this.places = everywhere;
      const certain = command.type === "Command" && operators[index - 1] !== "||";
      const moved = certain ? this.destinations(command) : undefined;
      this.visit(command, depth + 1);
      everywhere = merge(everywhere, this.places);
      this.places = operators[index - 1] === "||" ? everywhere : (moved ?? this.places);
    }
    this.places = everywhere;
  }

  private readCommand(command: Command, depth: number): void {
    if (!command.name || !this.affords("words", command.args.length + 1)) return;
    const shellWords = [command.name, ...command.args].map((word) => readWord(word, this.home));
    const words = shellWords.flatMap(({ value, open, glob }, index): Word[] => {
      if (glob === undefined) return [{ text: value, open }];
      const expandable = index > 0 && this.left.globs-- > 0;
      return expandable ? expandGlob(value, glob, this.places, this.disk) : [{ text: value, open: true }];
    });
    if (words.some(({ open }) => open) && this.wrapping === 0) this.line.plain = false;
    if (this.forking > 0 && this.functions.includes(command.name.value)) this.line.forkBomb = true;

    const input = command.redirects.flatMap((redirect) => {
      if (redirect.type === "HereDoc") return redirect.body.text;
      return redirect.type === "HereString" ? (redirect.target?.value ?? []) : [];
    });
    this.invoke(words, shellWords, input, depth);
    const moved = this.destinations(command);
    if (moved) this.places = merge(this.places, moved);
    if (this.places.length === 0) this.line.plain = false;
  }

  private invoke(words: Word[], written: Word[], input: string[], depth: number): void {
    this.line.invocations.push({ words, written, places: this.places, wrapped: this.wrapping > 0 });
    const inner = unwrap(words);
    const scripts = inner?.scripts ?? [];
    if (words[0]?.open || inner?.blind || scripts.some(({ open }) => open)) this.line.opaque = true;
    if (!inner) return;
    if (depth > BOUNDS.depth) {
      this.line.opaque = true;
      return;
    }
    this.wrapping++;
    for (const command of inner.commands) {
      if (this.affords("words", command.length)) this.invoke(command, command, input, depth + 1);
    }
    // A shell that is given no script takes its input for one.
    const texts = inner.blind && scripts.length === 0 ? input : scripts.map(({ text }) => text);
    for (const text of texts) this.readScript(text, depth + 1);
    this.wrapping--;
  }

  private readRedirect({ operator, target }: Redirect): void {
    if (!target) return;
    const { value, open, glob } = readWord(target, this.home);
    if (operator.endsWith("&") && /^(\d+-?|-)$/.test(value)) return;
    if (/^\/dev\/(null|zero|urandom)$/.test(value)) return;
    if (/^\/dev\/(stdout|stderr|fd\/[12])$/.test(value) && !operator.startsWith("<")) {
      this.reopensStream = true;
      return;
    }
    // Bash opens a network connection for these.
    if (open || glob !== undefined || /^\/dev\/(tcp|udp)\//.test(value)) {
      this.line.plain = false;
      this.line.openTargets.push(value);
      return;
    }
    const kinds =
      operator === "<>"
        ? (["read", "write"] as const)
        : ([operator.startsWith("<") ? "read" : "write"] as const);
    for (const place of value.startsWith("/") ? ["/"] : this.places) {
      for (const kind of kinds) this.line.redirects.push({ kind, path: resolveIn(place, value) });
    }
  }

  /** Where a command leaves the shell, if it changes directory. Empty: unknown. */
  private destinations({ name, args }: Command): string[] | undefined {
    const moves = (word: string | undefined) => ["cd", "pushd", "popd"].includes(word ?? "");
    if (/^(builtin|command)$/.test(name?.value ?? ""))
      return args.some(({ text }) => moves(text)) ? [] : undefined;
    if (!moves(name?.value)) return undefined;
    const [target, ...more] = args.map((word) => readWord(word, this.home));
    const unclear = target?.open || target?.glob || target?.value.startsWith("-");
    if (name?.value !== "cd" || more.length > 0 || unclear) return [];
    const to = target?.value ?? this.home;
    // Bash takes `..` by its text, and by the disk only if that fails.
    return (to.startsWith("/") ? ["/"] : this.places).flatMap((place) => {
      const [byText, byDisk] = [normalise(resolveIn(place, to)), resolveIn(place, to)];
      return to.includes("..") && this.disk.realPath(byDisk) !== this.disk.realPath(byText)
        ? [byText, byDisk]
        : [byText];
    });
  }

  private affords(what: "characters" | "words", amount: number): boolean {
    this.left[what] -= amount;
    if (this.left[what] < 0) this.line.opaque = true;
    return this.left[what] >= 0;
  }
}

function merge(some: readonly string[], others: readonly string[]): readonly string[] {
  const all = [...new Set([...some, ...others])];
  return some.length === 0 || others.length === 0 || all.length > BOUNDS.places ? [] : all;
}
