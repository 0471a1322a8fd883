import { Plus, X } from "lucide-react";
import { useHub } from "../data/hub.tsx";
import { useAction, useRouteQuery } from "../data/queries.ts";
import { DialogButton } from "../ui/dialog.tsx";
import { Field, FormModal } from "../ui/form.tsx";
import { Section } from "../ui/sections.tsx";
import { ErrorNotice, Loaded } from "../ui/status.tsx";
import { WorkButton } from "../ui/work-button.tsx";

/** For admins: the hosts to which anyone's schedules and triggers may post. */
export function WebhookHosts() {
  const { request } = useHub();
  const query = useRouteQuery("webhooks.hosts", {});
  const removal = useAction();
  /** The list is read afresh, so that a page that was left open brings back no host that has been removed. */
  async function change(edit: (hosts: string[]) => string[]): Promise<void> {
    await request("webhooks.allow", { hosts: edit((await request("webhooks.hosts", {})).hosts) });
  }
  return (
    <Section
      title="Webhook hosts"
      text="Anyone's schedules and triggers may post their notices to these hosts. An admin's may post anywhere."
      action={
        <DialogButton text="Allow a host" icon={Plus}>
          <FormModal
            title="Allow a host"
            submit="Allow"
            onSubmit={({ text }) => change((hosts) => [...hosts, text("hosts")])}
          >
            <Field
              label="Host"
              name="hosts"
              required
              placeholder="hooks.slack.com"
              hint="With its port if it has one, as in chat.example.com:8065."
            />
          </FormModal>
        </DialogButton>
      }
    >
      <ErrorNotice error={removal.error} />
      <Loaded query={query}>
        {({ hosts }) => (
          <ul className="divide-y rounded-lg border text-[13px]">
            {hosts.length === 0 && (
              <li className="px-4 py-3 text-muted">None, so only admins can name a webhook.</li>
            )}
            {hosts.map((host) => (
              <li key={host} className="flex items-center gap-2 py-1 pr-1.5 pl-4">
                <span className="wrap-anywhere flex-1">{host}</span>
                <WorkButton
                  look="quiet"
                  icon={X}
                  label={`Remove ${host}`}
                  disabled={removal.isPending}
                  onClick={() => removal.mutate(() => change((all) => all.filter((other) => other !== host)))}
                />
              </li>
            ))}
          </ul>
        )}
      </Loaded>
    </Section>
  );
}
