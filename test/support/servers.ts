// What the in-process tier runs. build.ts bundles this beside the product, where the daemon finds its helper programs.
export { shellActor, withHubDatabase } from "../../src/cli/commands/hub/database.ts";
export { startDaemon } from "../../src/daemon/daemon.ts";
export { tryModel } from "../../src/daemon/engines/model-trial.ts";
export { createKey } from "../../src/hub/auth/keys.ts";
export { setAgents } from "../../src/hub/auth/permissions.ts";
export { addMember } from "../../src/hub/auth/users.ts";
export { startHub } from "../../src/hub/hub.ts";
export { routeOutbound } from "../../src/platform/network/outbound.ts";
