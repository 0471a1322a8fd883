// What the in-process tier runs. build.ts bundles this beside the product, where the daemon finds its helper programs.
export { startDaemon } from "../../src/daemon/daemon.ts";
export { tryModel } from "../../src/daemon/engines/model-trial.ts";
export { startHub } from "../../src/hub/hub.ts";
export { routeOutbound } from "../../src/platform/network/outbound.ts";
