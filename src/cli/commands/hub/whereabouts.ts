// Tells a first hub from a command that is run in the wrong place, as under sudo or without the hub's FARHAND_HOME.
import { existsSync, readdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { FarhandError } from "../../../base/errors.ts";
import { farhandPaths } from "../../../config/paths.ts";
import { obstacleAt } from "../../../platform/damage.ts";
import { readText } from "../../../platform/files.ts";
import { accountName, listedAccounts } from "../../../platform/system.ts";
import { placesInUnit } from "../../service/systemd.ts";

const UNITS = "/etc/systemd/system";
/** The FARHAND_HOME that the manual gives a hub. */
const USUAL_HOME = "/var/lib/farhand";

/** A hub on this machine, and what a command needs in order to reach it. */
interface OtherHub {
  /** The file that shows it. */
  sign: string;
  account: string;
  home?: string;
}

/** Says where this machine's hub is, if that is not where this command looks. FARHAND_HOME is taken at its word. */
export function hubElsewhere({ servicesOnly = false } = {}): string | undefined {
  if (process.env.FARHAND_HOME || process.env.FARHAND_DATABASE) return undefined;
  const [hub] = [...hubServices(), ...(servicesOnly ? [] : hubDatabases())].filter(
    ({ account, home }) => home || account !== accountName(),
  );
  return hub && `This machine has a hub: see ${hub.sign}. To manage that one, run ${commandFor(hub)}.`;
}

/** Root's files in a hub's folder would shut the hub's own account out. Call it before making one. */
export function refuseRootsFile(path: string): void {
  let folder = dirname(path);
  while (!existsSync(folder)) folder = dirname(folder);
  if (process.geteuid?.() !== 0 || statSync(folder).uid === 0) return;
  const account = ownerOf(folder);
  throw new FarhandError(
    "denied",
    `${folder} is ${account}'s, who could not open a ${path} that root made. Run ${commandFor({ account, home: process.env.FARHAND_HOME })}.`,
  );
}

function hubServices(): OtherHub[] {
  const names = existsSync(UNITS)
    ? readdirSync(UNITS).filter((name) => /^farhand.*\.service$/.test(name))
    : [];
  return names.flatMap((name) => {
    const sign = join(UNITS, name);
    const unit = obstacleAt(sign, "read") ? "" : (readText(sign) ?? "");
    if (!/^ExecStart=.* "?hub"?( |$)/m.test(unit)) return [];
    const { account = "root", environment } = placesInUnit(unit);
    return { sign, account, home: environment.FARHAND_HOME };
  });
}

function hubDatabases(): OtherHub[] {
  const inHomes = listedAccounts().map(({ name, home }) => ({
    sign: farhandPaths({ XDG_DATA_HOME: join(home, ".local/share") }).hubDatabase,
    account: name,
  }));
  const usual = farhandPaths({ FARHAND_HOME: USUAL_HOME }).hubDatabase;
  return [
    ...(existsSync(usual) ? [{ sign: usual, account: ownerOf(usual), home: USUAL_HOME }] : []),
    ...inHomes.filter(({ sign }) => existsSync(sign)),
  ];
}

function ownerOf(path: string): string {
  const { uid } = statSync(path);
  // sudo takes an id in this form.
  return listedAccounts().find((account) => account.uid === uid)?.name ?? `'#${uid}'`;
}

function commandFor({ account, home }: Omit<OtherHub, "sign">): string {
  const sudo = account === accountName() ? "" : `sudo -H -u ${account} `;
  return `"${sudo}${home ? `env FARHAND_HOME=${home} ` : ""}farhand hub …"`;
}
