import { farhandPaths } from "../../config/paths.ts";
import { agentsAreOn } from "../../hub/auth/switches.ts";
import { startHub } from "../../hub/hub.ts";
import { createLog } from "../../platform/log.ts";
import { type ListenOptions, stopSignal, tryModel, WEB_FOLDER } from "../serving.ts";

export async function hub(options: ListenOptions): Promise<void> {
  const stopped = stopSignal();
  const log = createLog("hub");
  const running = await startHub({ ...options, paths: farhandPaths(), log, webFolder: WEB_FOLDER, tryModel });
  // Asked first, so that no outage can end a hub that has said that it is up.
  const agents = await agentsAreOn(running.db);
  log.info(`Listening on ${running.site.localUrl}`);
  if (!agents) log.info('Agents are off. "farhand hub set agents on" switches them on.');
  await stopped;
  await running.close();
  log.info("Stopped.");
}
