// FORWARD
export { whyUnconfined } from "../machine/machine.ts";
export { locateEffect } from "./judge.ts";
