import { isKind } from "../../base/errors.ts";
import { callHub } from "../../client/hub-api.ts";
import type { ThisMachine } from "../../daemon/machine.ts";
import { type Account, PERMISSION_TITLES } from "../../protocol/http.ts";
import { hubAccess } from "../hub-access.ts";
import { type Finding, fail, ok, PATIENCE_MS, warn } from "./finding.ts";

const MAX_SKEW_SECONDS = 60;

/** Undefined: nobody is signed in here, as on a server. */
async function accountOnHub(): Promise<Account | undefined> {
  const access = hubAccess({ key: process.env.FARHAND_API_KEY });
  const headers = { authorization: `Bearer ${access?.key}` };
  return (
    access && callHub(access.hub, "session.get", {}, { headers, signal: AbortSignal.timeout(PATIENCE_MS) })
  );
}

function probe(hub: string): Promise<Response | undefined> {
  const options = { redirect: "manual", signal: AbortSignal.timeout(PATIENCE_MS) } as const;
  return fetch(new URL("healthz", hub), options).catch(() => undefined);
}

export async function checkHub({ credentials }: ThisMachine): Promise<Finding> {
  const hub = credentials()?.hub;
  if (!hub)
    return warn(
      "This machine knows no hub.",
      'Run "farhand login URL", or "farhand up" for a hub of your own.',
    );
  const reach = "Check that the hub runs, and that this machine can reach its address.";
  try {
    const account = await accountOnHub();
    if (!account)
      return (await probe(hub))?.ok ? ok(`${hub} answers.`) : fail(`${hub} does not answer.`, reach);
    const { user, workspace } = account;
    if (!account.hub.agents)
      return fail("Agents are switched off on the hub.", 'Run "farhand hub set agents on" there.');
    return user.permissions.includes("run")
      ? ok(`Signed in to ${hub} as ${user.name}, in the workspace ${workspace.name}.`)
      : fail(`${user.name} lacks "${PERMISSION_TITLES.run}".`, "An admin can give it under Admin → People.");
  } catch (error) {
    return fail(error, isKind(error, "auth") ? `Run "farhand login ${hub}".` : reach);
  }
}

export async function checkClock({ credentials }: ThisMachine): Promise<Finding> {
  const hub = credentials()?.hub;
  if (!hub) return ok("There is no hub to compare it with.");
  const date = (await probe(hub))?.headers.get("date");
  if (!date) return warn("The hub did not say what time it is.", "Mend the hub first.");
  const skew = Math.round((Date.now() - Date.parse(date)) / 1000);
  if (Math.abs(skew) <= MAX_SKEW_SECONDS) return ok("It agrees with the hub's.");
  return warn(
    `It is ${Math.abs(skew)} s ${skew > 0 ? "ahead of" : "behind"} the hub's, so times in chats and logs will mislead.`,
    'Switch on time synchronisation on both, as with "timedatectl set-ntp true".',
  );
}
