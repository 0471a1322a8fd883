import { agentsAreOn } from "../../hub/auth/switches.ts";
import { startHub } from "../../hub/hub.ts";
import { createLog } from "../../platform/log.ts";
import { farhandPaths } from "../../platform/paths.ts";
import { type ListenOptions, stopSignal, WEB_FOLDER } from "../serving.ts";

export async function hub(options: ListenOptions): Promise<void> {
  const stopped = stopSignal();
  const log = createLog("hub");
  const running = await startHub({ ...options, paths: farhandPaths(), log, webFolder: WEB_FOLDER });
  log.info(`Listening on ${running.site.localUrl}`);
  if (!(await agentsAreOn(running.db)))
    log.info('Agents are off. "farhand hub set agents on" switches them on.');
  await stopped;
  await running.close();
}
