import { FarhandError } from "../../base/errors.ts";
import { LOCAL_PERSON, type Person } from "../../base/ids.ts";
import { leastAuthority } from "../../policy/limits.ts";
import type { Authority, Situation } from "../../policy/types.ts";
import type { Enrolled } from "../../protocol/http.ts";
import type { Peer } from "../../protocol/peer.ts";
import type { CallerIdentity } from "../../protocol/records.ts";
import type { Stream } from "../../protocol/stream.ts";
import type { StreamOffer } from "../../protocol/stream-frames.ts";

/** Who is acting, and with what authority. It is made once, where a call arrives, and a message keeps its sender's. */
export interface Principal extends Authority {
  person: Person;
  /** The machine that is calling on this person's behalf. Absent: they are calling themselves. */
  via?: string;
  /** The hub's lease for the work that the call begins. Absent: none bounds it. */
  lease?: string;
  /** The hub's lease for a guest's place in a queue, which ends with the share. */
  share?: string;
  /** The session that the call is about was shared with them on the hub. */
  guest?: boolean;
  /** The workspace that a remote call came through. */
  workspace?: string;
  /** The connection that a local call came on. */
  client?: Peer;
  /** The link that a remote call came on. */
  link?: Peer;
  delegation?: Delegation;
}

/** Makes the machine's end of the stream that a call asks for. Set up its lanes at once, with no wait in between. */
export function acceptStream({ client, link }: Principal, offer: StreamOffer): Stream {
  const peer = client ?? link;
  if (peer) return peer.openStream(offer, "machine");
  throw new FarhandError("internal", "This call came on no connection, so it can have no stream.");
}

/** What a turn shows the hub to act for a person: their own API key, or a grant. It is never stored. */
export type Delegation = { key: string; grant?: undefined } | { grant: string; key?: undefined };

export type LocalPrincipal = Principal & { client: Peer };

/** Only the daemon's own account can open its socket, so a local client has full authority. */
export function localPrincipal(account: string, client: Peer): LocalPrincipal {
  return { person: { id: LOCAL_PERSON, name: account }, role: "local", approver: true, client };
}

/** The hub says who is calling, and the machine decides their authority from its own enrolment. */
export function remotePrincipal(
  { id, name, admin, via, grant, guest, lease, share, unattended }: CallerIdentity,
  { owner, workspace }: Pick<Enrolled, "owner" | "workspace">,
): Principal {
  // A model makes an onward call, so it never has the authority of the person whom it is for.
  const isOwner = !via && id === owner?.id;
  return {
    person: { id, name },
    role: isOwner ? "owner" : "other",
    approver: owner ? isOwner : !via && admin,
    via: via && `${via.hostname} (${via.id})`,
    lease,
    share,
    guest,
    unattended,
    workspace: workspace.id,
    delegation: grant ? { grant } : undefined,
  };
}

/**
 * Whom a turn acts for once others have joined it: the one with the least authority.
 * If that is a tie, another person who joined wins it, so that they can't borrow the starter's approvals or delegation.
 */
export function actingPrincipal(starter: Principal, joined: readonly Principal[]): Principal {
  const others = joined.filter(({ person }) => person.id !== starter.person.id);
  const [first = starter, ...rest] = [...others, starter, ...joined];
  return leastAuthority(first, ...rest);
}

/** Where and in what mode a principal works. */
export type Place = Pick<Situation, "mode" | "directory" | "ownFiles">;

/** The `ownFiles` of work that has no session. */
export const NO_FILES = "/dev/null";

/** What the policy is told. It is also sent to the sandbox's process, so it must hold no delegation. */
export function situationOf(
  { role, approver, unattended }: Principal,
  { mode, directory, ownFiles }: Place,
): Situation {
  return { role, approver, unattended, mode, directory, ownFiles };
}
