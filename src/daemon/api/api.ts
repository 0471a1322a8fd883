import { FarhandError } from "../../base/errors.ts";
import { TokenBucket } from "../../base/token-bucket.ts";
import type { Call } from "../../protocol/frames.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { MACHINE_METHODS } from "../../protocol/machine-methods.ts";
import { dispatch, type Handlers, machineAccess } from "../../protocol/methods.ts";
import type { PasswordLock } from "../auth/password.ts";
import type { LocalPrincipal, Principal } from "../auth/principal.ts";
import type { ThisMachine } from "../machine/machine.ts";

/** The machine API, which is the same for the Unix socket and the link. */
export type MachineApi = (call: Call, principal: Principal) => Promise<unknown>;

/** The handlers of the methods whose access is `localOnly`. */
export type LocalMethods = Pick<
  Handlers<typeof MACHINE_METHODS, LocalPrincipal>,
  "audit.editing" | "session.share" | "session.publish" | "sudo.ask"
>;

type OpenMethods = Omit<Handlers<typeof MACHINE_METHODS, Principal>, keyof LocalMethods>;

/** The handlers of all other methods with these prefixes, so that a new method without one does not compile. */
export type Methods<Prefix extends string> = Pick<OpenMethods, keyof OpenMethods & `${Prefix}.${string}`>;

/** Applies the machine's part of each method's access rule, and then hands the call to its handler. */
export function machineApi(
  methods: OpenMethods,
  localMethods: LocalMethods,
  machine: ThisMachine,
  password: PasswordLock,
): MachineApi {
  const throttle = throttleFor(machine);
  return async (call, principal) => {
    const { needsPassword, throttled, localOnly } = machineAccess(call.method);
    const { person, client } = principal;
    if (needsPassword && !client) password.require(person.id, principal);
    const answer = async () => {
      if (!localOnly) return dispatch(methods, call, principal);
      if (!client) throw new FarhandError("denied", localOnly);
      return dispatch(localMethods, call, { ...principal, client });
    };
    return throttled ? throttle(person.id, answer) : answer();
  };
}

/** Bounds each person's calls, so that one runaway script leaves the machine to the others. */
function throttleFor(machine: ThisMachine) {
  const people = new Map<string, { rate: TokenBucket; unanswered: number }>();
  const refusal = (why: string) =>
    new FarhandError("rate_limited", `${machine.hostname()} ${why}. Try again in a second.`);
  return async (person: string, call: () => Promise<unknown>) => {
    const use = people.get(person) ?? { rate: new TokenBucket(LIMITS.machineCalls), unanswered: 0 };
    people.set(person, use);
    if (use.unanswered >= LIMITS.unansweredCalls)
      throw refusal(`has ${use.unanswered} of your calls waiting for an answer`);
    if (!use.rate.take())
      throw refusal(`takes ${LIMITS.machineCalls.perSecond} calls a second from one person`);
    use.unanswered++;
    return call().finally(() => use.unanswered--);
  };
}
