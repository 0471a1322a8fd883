import { Copyable } from "../ui/button.tsx";
import { SecretModal } from "../ui/dialog.tsx";

/** Shows the URL of a trigger that was just added. The hub gives it only once. */
export function TriggerUrl({ name, url }: { name: string; url: string }) {
  // A name such as "no" or "1.10" is no string in YAML without its quotes.
  const receiver = `receivers:\n  - name: "${name}"\n    webhook_configs:\n      - url: ${url}\n`;
  const usage = (
    <>
      <p className="text-muted leading-relaxed">
        For Alertmanager, add this to <code className="text-xs">alertmanager.yml</code> and route alerts to
        it. In Grafana, add a contact point of the type Webhook.
      </p>
      <Copyable text={receiver} label="Copy the receiver" />
    </>
  );
  return (
    <SecretModal title={`The URL of ${name}`} what="URL" secret={url} usage={usage}>
      Post alerts here, as JSON. Anyone who has the URL can, so keep it secret.
    </SecretModal>
  );
}
