// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are shell scripts.

import { writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { makeParentFolder, readText } from "../../platform/files.ts";
import { interactiveEnvironment } from "../../platform/processes/environment.ts";
import { accountShell } from "../../platform/processes/login.ts";
import { accountName } from "../../platform/system.ts";

/*
 * Start-up files that run the person's own and then mark prompts (OSC 133) and the directory (OSC 7).
 * In a template, "\${" would keep its backslash, so the scripts say "@{" for the shell's "${".
 */
const script = (text: TemplateStringsArray) => String.raw(text).trimStart().replaceAll("@{", "${");

/** A login bash ignores --rcfile, so this reads what a login would. It can't name its command, so it marks where that starts. */
const BASH = script`
[ -r /etc/profile ] && . /etc/profile
for __farhand_file in ~/.bash_profile ~/.bash_login ~/.profile ~/.bashrc; do
  [ -r "$__farhand_file" ] && { . "$__farhand_file"; break; }
done
unset __farhand_file

__farhand_end() {
  local code=$?
  builtin printf '\e]133;D;%s\a' "$code"
  return "$code"
}
__farhand_prompt() {
  local code=$? path=@{PWD//%/%25}
  builtin printf '\e]7;file://%s\a' "@{path//[[:cntrl:]]/?}"
  [[ @{PS1-} == *'133;B'* ]] || PS1='\[\e]133;A\a\]'@{PS1-}'\[\e]133;B\a\]'
  [[ @{PS0-} == *'133;C'* ]] || PS0=@{PS0-}'\e]133;C\a'
  return "$code"
}
PROMPT_COMMAND=__farhand_end$'\n'@{PROMPT_COMMAND-}
if (( @{#PROMPT_COMMAND[@]} > 1 )); then
  PROMPT_COMMAND+=(__farhand_prompt)
else
  PROMPT_COMMAND+=$'\n'__farhand_prompt
fi
export -n PROMPT_COMMAND PS0 PS1
`;

/** With ZDOTDIR put back, zsh reads the rest of the person's files by itself. The hooks go in after them. */
const ZSH = script`
if (( @{+__farhand_zdotdir} )); then ZDOTDIR=$__farhand_zdotdir; else unset ZDOTDIR; fi
unset __farhand_zdotdir

__farhand_mark() {
  emulate -L zsh
  local text=@{@{2//\%/%25}//$'\n'/%0A}
  builtin printf '\e]%s%s\a' "$1" "@{text//[[:cntrl:]]/ }"
}
__farhand_end() { __farhand_mark '133;D;' $? }
__farhand_start() { __farhand_mark '133;C;cmdline_url=' "$1" }
__farhand_read() { __farhand_mark '133;E;cmdline_url=' "$1" }
__farhand_prompt() { __farhand_mark '7;file://' "$PWD"; __farhand_mark '133;A' '' }
__farhand_install() {
  emulate -L zsh
  precmd_functions=(__farhand_end @{precmd_functions:#__farhand_install} __farhand_prompt)
  preexec_functions+=(__farhand_start)
  # A line that does not parse never reaches preexec.
  zshaddhistory_functions+=(__farhand_read)
  # zsh prints this before any hook runs, and it is no part of the output.
  PROMPT_EOL_MARK=$'%{\e]133;D;%?\a%}'@{PROMPT_EOL_MARK-%B%S%#%s%b}
  __farhand_prompt
}

[[ -r @{ZDOTDIR-$HOME}/.zshenv ]] && source "@{ZDOTDIR-$HOME}/.zshenv"
precmd_functions+=(__farhand_install)
`;

const FISH = script`
function __farhand_prompt --on-event fish_prompt
  printf '\e]7;file://%s\a\e]133;A\a' (string escape --style=url -- $PWD)
end
function __farhand_start --on-event fish_preexec
  printf '\e]133;C;cmdline_url=%s\a' (string escape --style=url -- $argv[1])
end
function __farhand_end --on-event fish_postexec
  printf '\e]133;D;%s\a' $status
end
`;

/** How to start the account's shell with its integration, whose files are kept in `folder`. */
export function loginShell(environment: NodeJS.ProcessEnv, folder: string) {
  const program = accountShell(environment);
  const user = accountName();
  const env: NodeJS.ProcessEnv = {
    USER: user,
    LOGNAME: user,
    ...interactiveEnvironment(environment),
    SHELL: program,
  };
  switch (basename(program)) {
    case "bash":
      return { program, env, args: ["--rcfile", install(join(folder, "bashrc"), BASH), "-i"] };
    case "zsh": {
      install(join(folder, ".zshenv"), ZSH);
      const own = env.ZDOTDIR === undefined ? {} : { __farhand_zdotdir: env.ZDOTDIR };
      return { program, env: { ...env, ...own, ZDOTDIR: folder }, args: ["-l"] };
    }
    case "fish":
      return { program, env, args: ["-l", "--init-command", FISH] };
    default:
      return { program, env, args: ["-l"] };
  }
}

/** An unchanged file is left alone, since another shell may be reading it. */
function install(path: string, text: string): string {
  makeParentFolder(path);
  if (readText(path) !== text) writeFileSync(path, text, { mode: 0o600 });
  return path;
}
