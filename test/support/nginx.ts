import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { startHub } from "./fleet.ts";
import { needProgram } from "./programs.ts";
import { scratch } from "./scratch.ts";

const MANUAL = readFileSync(join(import.meta.dirname, "../../docs/getting-started.md"), "utf8");

/** A hub under /ops/ of a real nginx that has the manual's own block, and gives up on a silence of 4 s in place of 60. */
export async function startHubBehindNginx(context, name = "127.0.0.1") {
  const program = needProgram(context, "nginx");
  const silent = createServer((socket) => socket.on("error", () => undefined).resume());
  const reserved = createServer();
  await Promise.all([silent, reserved].map((server) => once(server.listen(0, "127.0.0.1"), "listening")));
  onTestFinished(() => void silent.close());
  const { port } = reserved.address();
  const url = `http://${name}:${port}/ops/`;
  const hub = await startHub({ args: ["--public-url", url], env: { FARHAND_HEARTBEAT: "1" } });

  const block = /```nginx\n(.+?)```/s.exec(MANUAL)[1].replace("127.0.0.1:7433", new URL(hub.url).host);
  const buffers = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (kind) => `${kind}_temp_path ${kind};`,
  );
  const prefix = scratch({
    "nginx.conf": `daemon off; master_process off; pid nginx.pid; error_log error.log; events {}
      http {
        access_log off; ${buffers.join(" ")}
        proxy_read_timeout 4s;
        server {
          listen 127.0.0.1:${port};
          location /silent { proxy_pass http://127.0.0.1:${silent.address().port}; }
          ${block}
        }
      }`,
  });
  await once(reserved.close(), "close");
  const nginx = spawn(program, ["-p", prefix, "-c", "nginx.conf", "-e", "stderr"], { stdio: "inherit" });
  const exited = once(nginx, "exit");
  onTestFinished(() => {
    nginx.kill("SIGKILL");
    return exited;
  });
  const origin = `http://127.0.0.1:${port}`;
  await expect.poll(async () => (await fetch(`${origin}/ops/healthz`)).status).toBe(200);

  /** Lasts until nginx has given up on a connection that really is idle. */
  const outlastTimeout = async () => expect((await fetch(`${origin}/silent`)).status).toBe(504);
  return { hub, url, outlastTimeout };
}
