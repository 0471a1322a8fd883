import { SIGN_IN_FRAGMENT } from "../../protocol/http.ts";
import type { Db } from "../store/tables.ts";
import { issueCredential } from "./credentials.ts";
import type { Member } from "./users.ts";

const LIFETIME_MS = 24 * 60 * 60 * 1000;

/** A URL that signs one browser in, once. */
export async function signInLink(db: Db, { user, workspace }: Member, hubUrl: string): Promise<string> {
  const grant = { user: user.id, workspace: workspace.id, singleUse: true, lifetimeMs: LIFETIME_MS };
  return `${hubUrl}${SIGN_IN_FRAGMENT}${await issueCredential(db, { kind: "link", ...grant })}`;
}
