import { type Arguments, type Program, program, type Reading, subcommands } from "./program.ts";

const noFiles = (): Reading => ({ files: [] });
const files = ({ operands }: Arguments): Reading => ({ files: operands });
const orHere = (paths: string[]) => (paths.length > 0 ? paths : ["."]);
const filesOrHere = ({ operands }: Arguments): Reading => ({ files: orHere(operands) });
const hasAny = ({ options }: Arguments, ...names: string[]) => names.some((name) => options.has(name));

/** For programs whose first operand is a pattern or a script, unless `-e` gives it. */
function scripted(given: Arguments): { scripts: string[]; files: string[] } {
  const { options, operands } = given;
  const scripts = ["-e", "--regexp", "--expression"].flatMap((name) => options.get(name) ?? []);
  return scripts.length > 0
    ? { scripts, files: operands }
    : { scripts: operands.slice(0, 1), files: operands.slice(1) };
}

function withScript(allowed: string, harmless: (script: string) => boolean): Program {
  return program(allowed, (given) => {
    const { scripts, files } = scripted(given);
    return scripts.every(harmless) ? { files } : undefined;
  });
}

const grep = program(
  `-#EFGPivwxcLloqsbHhnTZzaIr -e:m:A:B:C: --regexp: --max-count: --context: --include: --exclude: --exclude-dir:
   --color --colour --line-buffered --ignore-case --invert-match --count --line-number --recursive --only-matching
   --extended-regexp --fixed-strings --word-regexp --files-with-matches`,
  (given) => {
    const { files } = scripted(given);
    return hasAny(given, "-r", "--recursive") ? { files: orHere(files), deep: true } : { files };
  },
);

const rg = program(
  `-FPisSvwxcloqHInNuaU -e:m:A:B:C:g:t:T:M:d: --regexp: --glob: --type: --max-count: --max-depth: --context: --color:
   --hidden --no-ignore --no-heading --ignore-case --smart-case --fixed-strings --line-number --count --files-with-matches`,
  (given) => ({ files: orHere(scripted(given).files), deep: true }),
);

/** Only printing, deleting and substituting, with `/`, `|` or `#` between the parts. */
function isHarmlessSed(script: string): boolean {
  // Inside brackets, versions of sed disagree on whether a delimiter ends the pattern.
  const regex = (mark: string) =>
    String.raw`(?:[^${mark}\\[\n]|\\.|\[[^\][${mark}\\\n^][^\][${mark}\\\n]*\]|\[\^[^\][${mark}\\\n]+\])*`;
  const address = String.raw`(?:\d+|\$|/${regex("/")}/)`;
  const substitutions = ["/", "|", "#"].map(
    (mark) => String.raw`s[${mark}]${regex(mark)}[${mark}](?:[^${mark}\\\n]|\\.)*[${mark}][gpiI\d]*`,
  );
  const command = `(?:${address}(?:,${address})?!?)?(?:[pdq=]|${substitutions.join("|")})`;
  return script.length < 1_000 && new RegExp(`^${command}(?:; ?${command})*;?$`).test(script);
}

/** Nothing that runs a program, opens a file or redirects what is printed. */
function isHarmlessAwk(script: string): boolean {
  const afterPrint = script.slice(script.includes("print") ? script.indexOf("print") : script.length);
  return (
    !/system|getline|ARG[VC]|ENVIRON|SYMTAB|extension|@|\\\r?\n/.test(script) && !/[>|]/.test(afterPrint)
  );
}

const FIND_TESTS =
  /^-(i?name|i?path|i?regex|regextype|x?type|size|[acm](time|min)|newermt|user|group|perm|(max|min)depth|links|printf)$/;
const FIND_FLAGS =
  /^(-(print0?|ls|empty|xdev|mount|prune|depth|daystart|readable|writable|executable|not|a|o|and|or|quit)|[!()])$/;

const find: Program = (args) => {
  const end = args.findIndex((arg) => /^[-!(]/.test(arg));
  const starts = end === -1 ? [...args] : args.slice(0, end);
  for (let at = starts.length; at < args.length; at++) {
    if (FIND_TESTS.test(args[at] ?? "")) at++;
    else if (!FIND_FLAGS.test(args[at] ?? "")) return undefined;
  }
  return { files: orHere(starts) };
};

const DIFF_OPTIONS = `-#pwbs -U= --stat --shortstat --numstat --name-only --name-status --patch --no-patch --no-color --color --word-diff`;
const LOG_OPTIONS = `${DIFF_OPTIONS} -n:S:G: --oneline --graph --decorate --all --reverse --merges --no-merges --first-parent --follow
  --abbrev-commit --max-count: --since: --until: --author: --grep: --date: --format --pretty`;

/** `git diff` compares any two files outside the repository, so its operands are judged as files too. */
function inRepository({ operands, options }: Arguments): Reading | undefined {
  // A format with %G checks signatures, which runs gpg.
  if ([...options.values()].flat().some((value) => value.includes("%G"))) return undefined;
  return { files: operands.map((operand) => operand.replace(/^[^/:]*:(\d:)?/, "")), repository: "." };
}

const listing = (given: Arguments) =>
  given.operands.length === 0 || hasAny(given, "--list") ? inRepository(given) : undefined;

const gitCommand = subcommands({
  status: program("-sbu --short --branch --porcelain --untracked-files --ignored", inRepository),
  log: program(LOG_OPTIONS, inRepository),
  show: program(LOG_OPTIONS, inRepository),
  diff: program(`${DIFF_OPTIONS} --cached --staged`, (given) => {
    const reading = inRepository(given);
    return reading && { ...reading, deep: given.operands.length > 1 };
  }),
  blame: program("-wse -L:", inRepository),
  "ls-files": program("-comd --others --cached --modified --exclude-standard", inRepository),
  "rev-parse": program("--short --abbrev-ref --show-toplevel --verify --is-inside-work-tree", inRepository),
  describe: program("--tags --always --long --abbrev", inRepository),
  branch: program("-arv --all --remotes --list --show-current", listing),
  tag: program("--list --sort", listing),
  remote: program("-v", listing),
});

const git: Program = (given) => {
  const args = given[0] === "--no-pager" ? given.slice(1) : given;
  const [flag, directory = ".", ...rest] = args;
  if (flag !== "-C") return gitCommand(args);
  const reading = gitCommand(rest);
  const within = (file: string) => (file.startsWith("/") ? file : `${directory}/${file}`);
  return reading && { files: reading.files.map(within), repository: directory };
};

const sum = program("-bt --tag", files);
const awkProgram = withScript("-F:v:", isHarmlessAwk);

/** After its script, awk takes every word for a file. */
const awk: Program = (args) => {
  const reading = awkProgram(args);
  const tail = args.slice(
    args.findIndex((arg, at) => !arg.startsWith("-") && !/^-[Fv]$/.test(args[at - 1] ?? "")),
  );
  return tail.some((arg) => arg.startsWith("-")) ? undefined : reading;
};

/** Programs that read the files that they are given, or only their input. */
export const FILE_PROGRAMS: Record<string, Program> = {
  cat: program("-AbeEnstTuv --number", files),
  tac: program("", files),
  nl: program("-b:w:", files),
  zcat: program("-f", (given) =>
    given.operands.every((name) => name.endsWith(".gz")) ? files(given) : undefined,
  ),
  head: program("-#qv -n:c: --lines: --bytes:", files),
  tail: program("-#qvfF -n:c: --lines: --bytes: --follow", files),
  wc: program("-clmwL --lines --words --bytes", files),
  sort: program("-bdfghiMnRrsuVz -k:t: --key: --reverse --unique --numeric-sort --human-numeric-sort", files),
  // A second operand is written to.
  uniq: program("-cdDiu -f:s:w: --count", (given) => (given.operands.length <= 1 ? files(given) : undefined)),
  cut: program("-s -b:c:d:f: --complement --delimiter: --fields:", files),
  column: program("-t -s:", files),
  tr: program("-cCdst", noFiles),
  grep,
  egrep: grep,
  fgrep: grep,
  rg,
  sed: withScript("-nEr -e: --quiet --expression:", isHarmlessSed),
  awk,
  gawk: awk,
  mawk: awk,
  jq: withScript(
    "-rcsSMRnj --raw-output --compact-output",
    (script) => !/import|include|modulemeta|env|ENV/.test(script),
  ),
  // Given directories, it reads what is in them and follows links.
  diff: program("-uqwbBiy -U: --brief", (given) => ({ ...files(given), deep: true })),
  cmp: program("-sl", files),
  md5sum: sum,
  sha1sum: sum,
  sha256sum: sum,
  ls: program(
    "-1aAcdFghilnpRrsStuX --all --color --sort: --time-style: --human-readable --group-directories-first",
    filesOrHere,
  ),
  du: program(
    "-abchkmsSx -d:t: --max-depth: --exclude: --threshold: --summarize --human-readable --apparent-size --inodes",
    filesOrHere,
  ),
  stat: program("-Lt -c: --format: --printf:", files),
  file: program("-biL --mime --mime-type", files),
  readlink: program("-fen", files),
  realpath: program("-es", files),
  find,
  git,
  echo: noFiles,
  true: noFiles,
  false: noFiles,
  // `-v` and `%n` assign to a variable, such as PATH.
  printf: ([format = ""]) =>
    /^-|%/.test(format.replace(/%(%|[-\d.]*[sdfxq])/g, "_")) ? undefined : noFiles(),
  pwd: program("-LP", noFiles),
  cd: program("", noFiles),
  seq: program("-w -s:", noFiles),
  basename: program("", noFiles),
  dirname: program("", noFiles),
};
