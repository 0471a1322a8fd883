import { lastSegment } from "../paths.ts";
import { joinWords, type Word } from "./words.ts";

/** What a program that runs other programs would run. */
export interface Wrapped {
  commands: Word[][];
  scripts: Word[];
  /** It may also run something that its words don't show. */
  blind?: boolean;
}

interface Wrapper {
  /** The short options that take a value. */
  values?: string;
  /** How many operands come before the command. */
  operands?: number;
  /** With no command, it starts a shell on its input. */
  orShell?: boolean;
  /** Its `-c` takes a script. */
  script?: boolean;
  /** It takes NAME=value before the command. */
  assigns?: boolean;
}

/** These take no short option with a value, and no operand before the command. */
const SIMPLE_WRAPPERS =
  `nohup setsid command builtin busybox eatmydata chronic unbuffer setpriv prlimit valgrind toybox
  numactl systemd-inhibit ssh-agent`.split(/\s+/);

const WRAPPERS = new Map<string, Wrapper>([
  ...SIMPLE_WRAPPERS.map((name): [string, Wrapper] => [name, {}]),
  ["sudo", { values: "aCcDghpRrTtUu", orShell: true, assigns: true }],
  ["doas", { values: "aCu", orShell: true }],
  ["pkexec", { orShell: true }],
  ["run0", { values: "ugD", orShell: true }],
  ["fakeroot", { values: "lsib", orShell: true }],
  ["env", { values: "aCuP", assigns: true }],
  ["exec", { values: "a" }],
  ["time", { values: "fo" }],
  ["nice", { values: "n" }],
  ["ionice", { values: "cnpPu" }],
  ["stdbuf", { values: "ioe" }],
  ["caffeinate", { values: "tw" }],
  ["timeout", { values: "ks", operands: 1 }],
  ["chrt", { values: "TPD", operands: 1 }],
  ["setarch", { operands: 1, orShell: true }],
  ["taskset", { operands: 1 }],
  ["flock", { values: "wE", operands: 1, script: true }],
  ["chroot", { operands: 1, orShell: true }],
  ["unshare", { values: "RwSG", orShell: true }],
  ["nsenter", { values: "tSG", orShell: true }],
  ["systemd-run", { values: "upEHM", orShell: true }],
  ["strace", { values: "abeEIoOpPsSuX" }],
  ["ltrace", { values: "aADeFlnopsuwx" }],
  ["runuser", { values: "ugGsw", script: true, orShell: true }],
  ["watch", { values: "nq" }],
  ["xargs", { values: "aEdILnPsJRS" }],
]);

const SHELLS = /^(r?ba|da|a|z|m?k|t?c|fi)?sh$/;
const TAKES_SCRIPT = ["su", "sg", "script"];
/** Commands that run text from somewhere else, or give a name another meaning. */
const BLIND = "source . alias hash enable fc parallel at batch compgen mapfile readarray".split(" ");

const FROM_INPUT: Word = { text: "", open: true };

export function unwrap([program, ...args]: readonly Word[]): Wrapped | undefined {
  const name = lastSegment(program?.text ?? "");
  if (SHELLS.test(name)) return unwrapShell(args);
  if (name === "find")
    return { commands: findActions(args), scripts: [], blind: args.some(({ open }) => open) };
  if (name === "eval") return { commands: [], scripts: [asScript(args)], blind: true };
  if (name === "trap") return { commands: [], scripts: args.filter(({ text }) => text !== "--").slice(0, 1) };
  if (BLIND.includes(name) || name.startsWith("ld-linux")) return { commands: [], scripts: [], blind: true };
  if (TAKES_SCRIPT.includes(name))
    return { commands: [], scripts: optionValues(args, "c", "command"), blind: true };
  const wrapper = WRAPPERS.get(name);
  if (!wrapper || (name === "command" && /^-[vV]$/.test(args[0]?.text ?? ""))) return undefined;

  const starts = commandStarts(args, wrapper);
  const commands = starts.map((start) => args.slice(start));
  const scripts = wrapper.script ? optionValues(args, "c", "command") : [];
  // A word of unknown value can become any number of options, and so move the command.
  const blind =
    args.slice(0, starts.at(-1)).some(({ open }) => open) || (wrapper.orShell && starts.length === 0);
  if (name === "watch") return { commands, scripts: commands.map(asScript), blind };
  if (name === "xargs") return { commands: commands.map((words) => fedByXargs(words, args)), scripts, blind };
  const split =
    name === "env" ? optionValues(args.slice(0, (starts[0] ?? args.length) + 1), "S", "split-string") : [];
  return { commands, scripts: [...scripts, ...split], blind: blind || split.length > 0 };
}

/** Where the command may begin. An unknown long option may or may not take a value, so there can be several. */
function commandStarts(args: readonly Word[], { values = "", operands = 0, assigns }: Wrapper): number[] {
  const starts: number[] = [];
  const reached = new Set([0]);
  for (let at = 0; at < args.length && reached.size > 0; at++) {
    if (!reached.delete(at)) continue;
    const { text = "" } = args[at] ?? {};
    if (
      text === "--" ||
      (text.includes("=") && (text.startsWith("--") || (assigns && !text.startsWith("-"))))
    )
      reached.add(at + 1);
    else if (text.startsWith("--")) reached.add(at + 1).add(at + 2);
    else if (text.startsWith("-")) {
      const valued = [...text].findIndex((letter) => values.includes(letter));
      reached.add(valued === text.length - 1 ? at + 2 : at + 1);
    } else starts.push(at + operands);
  }
  return starts.filter((start) => start < args.length);
}

function unwrapShell(args: readonly Word[]): Wrapped {
  const flag = args.findIndex(({ text }) => /^-[a-zA-Z]*c/.test(text));
  const isOperand = ({ text }: Word, at: number) =>
    !/^[-+]/.test(text) && !/^[-+][a-np-zA-NP-Z]*[oO]/.test(args[at - 1]?.text ?? "");
  const first = args.findIndex(isOperand);
  const script = flag === -1 ? undefined : args.find((word, at) => at > flag && isOperand(word, at));
  // An operand before the -c is a script file, and the -c is then only its argument.
  return { commands: [], scripts: script ? [script] : [], blind: !script || first < flag };
}

function findActions(args: readonly Word[]): Word[][] {
  const actions: Word[][] = [];
  let action: Word[] | undefined;
  for (const { text, open } of args) {
    if (action && (text === ";" || (text === "+" && action.at(-1)?.text === "{}"))) action = undefined;
    else if (action) action.push({ text, open: open || text.includes("{}") });
    else if (/^-(exec|ok)(dir)?$/.test(text)) {
      action = [];
      actions.push(action);
    }
  }
  return actions;
}

function fedByXargs(words: Word[], args: readonly Word[]): Word[] {
  const given = optionValues(args.slice(0, -words.length), "[IJi]", "replace").slice(-2);
  const marks = ["{}", ...given.map(({ text }) => text)];
  return [
    ...words.map(({ text, open }) => ({ text, open: open || marks.some((mark) => text.includes(mark)) })),
    FROM_INPUT,
  ];
}

/** The values of an option, whether attached to it or in the next word. */
function optionValues(args: readonly Word[], short: string, long: string): Word[] {
  const option = new RegExp(`^(?:-[a-zA-Z0-9]*?${short}|--${long}=?)(.*)$`, "s");
  return args.flatMap(({ text, open }, at) => {
    const attached = option.exec(text)?.[1];
    return attached === undefined ? [] : attached ? { text: attached, open } : (args[at + 1] ?? []);
  });
}

function asScript(words: readonly Word[]): Word {
  return { text: joinWords(words), open: words.some(({ open }) => open) };
}
