import type { Definition } from "./definition.ts";

/** It has no hardening options: they would change what commands see of the machine, and take setuid from sudo. */
export function unitFile({ command, environment, account }: Definition): string {
  const system = account !== undefined;
  return [
    "[Unit]",
    "Description=Farhand daemon",
    ...(system ? ["Wants=network-online.target", "After=network-online.target"] : []),
    "StartLimitIntervalSec=0",
    "",
    "[Service]",
    ...(system ? [`User=${account}`] : []),
    `ExecStart=${commandLine(command)}`,
    ...Object.entries(environment).map(([name, value]) => `Environment=${quote(`${name}=${value}`)}`),
    "Restart=always",
    "RestartSec=5",
    "# The daemon ends its own commands, and records how they ended.",
    "KillMode=mixed",
    "# A command that runs out of memory does not take the daemon with it.",
    "OOMPolicy=continue",
    "",
    "[Install]",
    `WantedBy=${system ? "multi-user" : "default"}.target`,
    "",
  ].join("\n");
}

export function placesInUnit(text: string): Pick<Definition, "environment" | "account"> {
  const variables = [...text.matchAll(/^Environment="(\w+)=(.*)"$/gm)];
  const entries = variables.map(([, name, value = ""]) => [name, value.replace(/\\(.)|%(%)/g, "$1$2")]);
  return { environment: Object.fromEntries(entries), account: /^User=(.+)$/m.exec(text)?.[1] };
}

function commandLine(command: string[]): string {
  // systemd refuses a quote or a backslash in the program's own path, and treats a $ there differently.
  const words = /["'\\$]/.test(command[0] ?? "") ? ["/bin/sh", "-c", 'exec "$0" "$@"', ...command] : command;
  return words.map((word) => quote(word.replaceAll("$", () => "$$"))).join(" ");
}

function quote(text: string): string {
  return `"${text.replace(/["\\]/g, "\\$&").replaceAll("%", "%%")}"`;
}
