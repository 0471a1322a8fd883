import type { FastifyInstance } from "fastify";
import { parse } from "../../protocol/errors.ts";
import { Enrolment, type EnrolmentKey, ROUTES } from "../../protocol/http.ts";
import { issueCredential } from "../auth/credentials.ts";
import { openTo } from "../auth/guard.ts";
import { requireMember } from "../auth/users.ts";
import type { HubContext } from "../context.ts";
import { auditHead } from "./audit-head.ts";
import { MachineLink } from "./link.ts";
import { enrol, listMachines } from "./registry.ts";

const ENROLMENT_KEY_LIFETIME_MS = 60 * 60 * 1000;

export function machineRoutes(app: FastifyInstance, hub: HubContext): void {
  const { db } = hub;

  app.get(`/${ROUTES.machines}`, openTo("person"), async ({ credential }) =>
    listMachines(db, (await requireMember(db, credential)).workspace.id),
  );

  app.post(`/${ROUTES.machines}`, openTo("enroller"), ({ credential, body }) =>
    enrol(hub, credential, parse(Enrolment, body, "The enrolment")),
  );

  app.post(`/${ROUTES.enrolmentKeys}`, openTo("person"), async ({ credential }): Promise<EnrolmentKey> => {
    const { user, workspace } = await requireMember(db, credential);
    const lifetimeMs = ENROLMENT_KEY_LIFETIME_MS;
    const grant = {
      user: user.id,
      workspace: workspace.id,
      parent: credential.id,
      singleUse: true,
      lifetimeMs,
    };
    const key = await issueCredential(db, { kind: "enrol", ...grant });
    return { key, expires: new Date(Date.now() + lifetimeMs).toISOString() };
  });

  app.get(`/${ROUTES.auditHead}`, openTo("machine"), ({ credential }) =>
    auditHead(db, credential.machine_id ?? ""),
  );

  const links = new Set<Promise<void>>();
  app.get(`/${ROUTES.machineLink}`, { ...openTo("machine"), websocket: true }, (socket, { credential }) => {
    const { finished } = new MachineLink(hub, socket, credential);
    links.add(finished);
    void finished.then(() => links.delete(finished));
  });
  app.addHook("onClose", () => Promise.all(links));
}
