// Preloaded into a process, this puts its date ahead by the milliseconds in the file that SHIFTED_CLOCK names.
const { readFileSync } = require("node:fs");

const RealDate = Date;
const now = () => RealDate.now() + Number(readFileSync(process.env.SHIFTED_CLOCK, "utf8"));

globalThis.Date = new Proxy(RealDate, {
  construct: (_target, args, made) => Reflect.construct(RealDate, args.length > 0 ? args : [now()], made),
  get: (_target, name) => (name === "now" ? now : RealDate[name]),
});
