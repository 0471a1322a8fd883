import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { run } from "./stage.ts";

export const SSHD = "/usr/sbin/sshd";

/** An OpenSSH server on loopback. With `-F config`, any host's name leads to it. */
export async function startSsh({ top, start }) {
  const folder = join(top, "ssh");
  const file = (name) => join(folder, name);
  mkdirSync(folder);
  const env = { PATH: process.env.PATH, HOME: folder };
  for (const key of ["host", "user"]) await run("ssh-keygen", ["-qt", "ed25519", "-N", "", "-f", file(key)]);
  const port = await freePort();
  const server = [
    `ListenAddress 127.0.0.1:${port}`,
    `HostKey ${file("host")}`,
    `AuthorizedKeysFile ${file("user.pub")}`,
    // An empty home, so that no shell start-up file slows it.
    `SetEnv HOME=${folder}`,
    "Subsystem sftp internal-sftp",
    ...["StrictModes no", "UsePAM no", "PasswordAuthentication no", "PermitUserRC no", "PidFile none"],
  ];
  const client = [
    ...["HostName 127.0.0.1", `Port ${port}`, `IdentityFile ${file("user")}`, "IdentitiesOnly yes"],
    ...["StrictHostKeyChecking no", `UserKnownHostsFile ${file("known")}`, `ControlPath ${file("%n")}`],
  ];
  writeFileSync(file("sshd_config"), server.join("\n"));
  writeFileSync(file("config"), client.join("\n"));
  if (process.getuid() === 0) mkdirSync("/run/sshd", { recursive: true });
  await start([SSHD, "-De", "-f", file("sshd_config")], { env }, /listening/);
  return { env, file, config: file("config") };
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  server.close();
  return port;
}
