import { setTimeout } from "node:timers/promises";
import { startFarhand } from "./support/farhand.ts";
import { startModel } from "./support/model.ts";
import { onStage } from "./support/stage.ts";
import { describeHost, median, timeOf } from "./support/timing.ts";

const BASE = { messages: 500, sessions: 100, machines: 100 };
const WARM_UPS = 10;
const ROUNDS = 31;
const SETTLE_MS = 100;

async function startSetting(stage, model, name, { messages, sessions, machines }) {
  const farhand = await startFarhand(stage, model, name);
  const links = [];
  for (let n = 1; n < sessions; n++) await farhand.newChat();
  for (let n = 1; n < machines; n++) links.push(await farhand.linkBareMachine(`web-${n}`));
  const session = await farhand.newChat(messages);
  return {
    name,
    opening: [],
    sending: [],
    async measure() {
      let chat = null;
      this.opening.push(
        await timeOf(async () => {
          chat = await farhand.follow(session);
        }),
      );
      this.sending.push(await timeOf(() => chat.takeTurn(() => undefined)));
      chat.stop();
    },
    close() {
      for (const link of links) link.close();
      farhand.close();
    },
  };
}

await onStage(async (stage) => {
  const model = await startModel();
  const settings = [await startSetting(stage, model, "base", BASE)];
  for (const [name, size] of Object.entries(BASE))
    settings.push(await startSetting(stage, model, `10 × ${name}`, { ...BASE, [name]: size * 10 }));
  // They take turns, so that a slow moment of the host falls on all of them.
  for (let round = 0; round < WARM_UPS + ROUNDS; round++) {
    for (const setting of settings) await setTimeout(SETTLE_MS).then(() => setting.measure());
  }
  console.log(`${describeHost()}, medians in ms; the base is ${JSON.stringify(BASE)}`);
  for (const setting of settings) {
    const cells = ["opening", "sending"].map((what) => {
      const [ms, base] = [setting, settings[0]].map((one) => median(one[what].slice(WARM_UPS)));
      return `${what} ${ms.toFixed(1).padStart(6)} (× ${(ms / base).toFixed(2)})`;
    });
    console.log(`${setting.name.padEnd(16)}${cells.join("   ")}`);
    setting.close();
  }
});
