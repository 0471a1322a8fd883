import { loadavg } from "node:os";
import { setTimeout } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { chromium } from "playwright-core";
import { deferred } from "../src/base/async.ts";
import { randomId } from "../src/base/ids.ts";
import { startRun } from "../src/fleet/attend.ts";
import { LIMITS } from "../src/protocol/limits.ts";
import { REPLY, startFarhand } from "./support/farhand.ts";
import { startModel } from "./support/model.ts";
import { enrolMachines, inBatches, printing, simulateMachine } from "./support/simulated-machine.ts";
import { onStage, run } from "./support/stage.ts";
import { describeHost, printHeading, printTimes } from "./support/timing.ts";

const MESSAGES = 5_000;
const MACHINES = 1_000;
const RUN = { machines: 10_000, seconds: 30 };
const ROUNDS = 11;
const TOKENS = 1_500;

/** From a click on a link in the page until the frame after this text is in the conversation. */
function timeOpening(page, href, text) {
  return page.evaluate(
    async ([href, text]) => {
      const start = performance.now();
      document.querySelector(`a[href="${href}"]`).click();
      const frame = () => new Promise(requestAnimationFrame);
      while (!document.querySelector("[role=log]")?.textContent.includes(text)) await frame();
      await frame();
      return performance.now() - start;
    },
    [href, text],
  );
}

/** Prints the gaps between frames, and the main thread's tasks of over 50 ms, while some work is done. */
async function watchFrames(page, name, work) {
  const watch = await page.evaluateHandle(() => {
    const seen = { gaps: [], long: [], running: true };
    new PerformanceObserver((list) =>
      seen.long.push(...list.getEntries().map(({ duration }) => duration)),
    ).observe({ type: "longtask" });
    const next = (before) => (now) => {
      if (before) seen.gaps.push(now - before);
      if (seen.running) requestAnimationFrame(next(now));
    };
    requestAnimationFrame(next());
    return seen;
  });
  await work();
  const { gaps, long } = await watch.evaluate((seen) => Object.assign(seen, { running: false }));
  printTimes(`${name}: a frame`, gaps);
  console.log(`  tasks over 50 ms: ${long.map(Math.round).join(", ") || "none"}`);
}

async function firstLoad(page, url, key) {
  const scripts = [];
  const collect = (response) =>
    response.request().resourceType() === "script" && scripts.push(response.body());
  page.on("response", collect);
  await page.goto(url);
  await page.getByRole("button", { name: "Use an API key" }).click();
  await page.getByLabel("API key").fill(key);
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByRole("textbox", { name: "Message" }).waitFor();
  page.off("response", collect);
  const bytes = (await Promise.all(scripts)).reduce(
    (sum, body) => sum + gzipSync(body, { level: 9 }).length,
    0,
  );
  console.log(`First load, through signing in to a chat: ${Math.round(bytes / 1000)} kB of gzipped script`);
}

async function longChat(page, farhand, model) {
  const session = await farhand.newChat(MESSAGES);
  const send = () => farhand.window.call("session.send", { session, id: randomId(), text: "Go on" });
  await send();
  const href = `/chats/${session}`;
  await page.locator(`a[href="${href}"]`).waitFor();
  await setTimeout(3_000);
  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    await page.goto(new URL("/inbox", farhand.url).href);
    await page.locator(`a[href="${href}"]`).waitFor();
    await setTimeout(500);
    times.push(await timeOpening(page, href, `That was answer ${MESSAGES / 2}.`));
  }
  printTimes(`open a chat of ${MESSAGES} messages`, times);

  const words = REPLY.repeat(TOKENS)
    .match(/\S+\s*/g)
    .slice(0, TOKENS);
  const streamed = deferred();
  model.script = async (reply) => {
    for (const word of words) {
      reply.text(word);
      await setTimeout(10);
    }
    reply.text("\n\nThe end.");
    streamed.resolve();
  };
  await setTimeout(1_000);
  await watchFrames(page, "stream into it, 100 tokens a second", async () => {
    await send();
    await streamed.promise;
    await setTimeout(1_000);
  });
  await page.getByText("The end.").waitFor();
}

async function largeFleet(page, farhand) {
  const links = [];
  for (let n = 1; n < MACHINES; n++)
    links.push(await farhand.linkBareMachine(`web-${n}`, { rack: `r${n % 40}` }));
  await page.goto(new URL("/machines", farhand.url).href);
  await page.getByText(`${MACHINES} of ${MACHINES} online`).waitFor();
  await page.mouse.move(800, 500);
  await watchFrames(page, `scroll ${MACHINES} machines, some leaving`, async () => {
    for (let step = 0; step < 300; step++) {
      await page.mouse.wheel(0, 150);
      if (step % 30 === 0) links.pop().close();
    }
  });
  const search = page.getByLabel("Search machines");
  await watchFrames(page, "search them", () => search.pressSequentially("rack=r7 web-1", { delay: 100 }));
  for (const link of links) link.close();
}

/** Links a machine that prints this, after so long that the whole run takes `RUN.seconds`. */
async function linkPrinting(url, credential, stdout) {
  const delayMs = (1000 * RUN.seconds * LIMITS.parallelMachines) / RUN.machines;
  const { connection, linked } = simulateMachine(url, credential, {
    "exec.judge": () => ({}),
    "exec.run": (...call) => setTimeout(delayMs).then(() => printing(stdout)["exec.run"](...call)),
  });
  await linked;
  return connection;
}

/** Most machines print the same, and every tenth something of its own. */
async function largeRun(page, farhand) {
  await page.goto("about:blank");
  const machines = await enrolMachines(farhand.url, farhand.key, RUN.machines);
  const links = await inBatches([...machines.entries()], ([n, { credential }]) =>
    linkPrinting(farhand.url, credential, `nginx 1.26\nworkers ${n % 10 ? 4 : n}\nok\n`),
  );
  await page.goto(new URL("/fleet", farhand.url).href);
  await page.getByText("Your runs").waitFor();
  const id = await startRun(
    farhand.window,
    { task: { command: "nginx -v" }, canary: 100, batch: 3_300 },
    machines,
  );
  const started = performance.now();
  await page.locator(`a[href="/fleet/${id}"]`).waitFor();
  await watchFrames(page, `follow a rollout to ${RUN.machines} machines`, async () => {
    await page.locator(`a[href="/fleet/${id}"]`).click();
    // The hub is asked, since a search of the page would itself hold up its frames.
    while ((await farhand.window.call("runs.list", { running: true })).length > 0) await setTimeout(500);
    await setTimeout(2_000);
  });
  const seconds = ((performance.now() - started) / 1000).toFixed(0);
  await page.getByText(`${RUN.machines} ok.`).waitFor();
  console.log(`  it took ${seconds} s, and the host's load was ${loadavg()[0].toFixed(1)}`);
  for (const link of links) link.close();
}

await onStage(async (stage) => {
  const executablePath = (await run("sh", ["-c", "command -v chromium || true"])).stdout.trim();
  if (!executablePath) return console.log("Install chromium to measure the web app.");
  const model = await startModel();
  const farhand = await startFarhand(stage, model);
  const browser = await chromium.launch({ executablePath });
  try {
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    console.log(`${describeHost()}, Chromium ${browser.version()}`);
    await firstLoad(page, farhand.url, farhand.key);
    printHeading();
    await longChat(page, farhand, model);
    await largeFleet(page, farhand);
    await largeRun(page, farhand);
  } finally {
    farhand.close();
    await browser.close();
  }
});
