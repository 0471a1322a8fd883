import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { createServer } from "node:tls";
import { expect, onTestFinished } from "vitest";
import { needProgram } from "./programs.ts";
import { scratch } from "./scratch.ts";
import { freePort } from "./services.ts";

/** Only the proxy can resolve this name, to loopback. So whatever reaches it went through the proxy. */
export const INSIDE = "inside.test";
export const PROXY_PASSWORD = "proxy-password";

/** A private certificate authority, and a server's certificate from it. */
export function makeAuthority(context) {
  const openssl = needProgram(context, "openssl");
  const folder = scratch({ "hashed/.keep": "" });
  const run = (line) => execFileSync(openssl, line.split(" "), { cwd: folder, stdio: "pipe" });
  const issue = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
  run(`${issue} -subj /CN=Office -keyout ca.key -out hashed/ca.pem`);
  run(
    `${issue} -subj /CN=server -keyout server.key -out server.pem -CA hashed/ca.pem -CAkey ca.key ` +
      `-addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:${INSIDE},DNS:localhost,IP:127.0.0.1`,
  );
  run("rehash hashed");
  const [key, cert] = ["server.key", "server.pem"].map((name) => join(folder, name));

  /** Serves TLS in front of a plain server on loopback, which can be named later by `leadTo`. */
  async function front(target = undefined, host = INSIDE) {
    const server = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, (peer) => {
      const upstream = connect(Number(new URL(target).port), "127.0.0.1");
      for (const [from, to] of [
        [peer, upstream],
        [upstream, peer],
      ])
        from.on("error", () => to.destroy()).pipe(to);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    const leadTo = (url) => {
      target = url;
    };
    return { origin: `https://${host}:${server.address().port}`, leadTo };
  }
  return { file: join(folder, "hashed/ca.pem"), folder: join(folder, "hashed"), key, cert, front };
}

/** A real tinyproxy that wants a password, with a hosts file of its own. */
export async function startTinyproxy(context) {
  const program = needProgram(context, "tinyproxy");
  const bwrap = needProgram(context, "bwrap");
  const port = await freePort();
  const folder = scratch({
    hosts: `127.0.0.1 ${INSIDE}\n`,
    conf: `Port ${port}\nListen 127.0.0.1\nBasicAuth office ${PROXY_PASSWORD}\n`,
  });
  const view = ["--dev-bind", "/", "/", "--ro-bind", join(folder, "hosts"), "/etc/hosts"];
  const child = spawn(bwrap, [...view, "--die-with-parent", program, "-d", "-c", join(folder, "conf")]);
  onTestFinished(() => void child.kill("SIGKILL"));
  let log = "";
  child.stdout.on("data", (text) => {
    log += text;
  });
  await expect.poll(() => log).toContain("Accepting connections");
  return { url: `http://office:${PROXY_PASSWORD}@127.0.0.1:${port}`, log: () => log };
}
