import { ArrowUpCircle } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { randomId } from "../../base/ids.ts";
import { startRun } from "../../fleet/attend.ts";
import { type Machine, nameOf } from "../../protocol/records.ts";
import { useHub } from "../data/hub.tsx";
import { AllNames, machinesCounted, someOf } from "../fleet/names.tsx";
import { Button } from "../ui/button.tsx";
import { Checkbox } from "../ui/controls.tsx";
import { useDialog } from "../ui/dialog.tsx";
import { Field, FormModal, type FormValues } from "../ui/form.tsx";
import { Notice } from "../ui/status.tsx";
import { approves } from "./replace.tsx";

const SIZE = { type: "number", min: 1, max: 999_999, inputMode: "numeric" } as const;

/** Upgrades those of these machines that the person approves. */
export function UpgradeButton({ behind }: { behind: Machine[] }) {
  const { account } = useHub();
  // The dialog keeps the machines that it opens with, so the run goes to those that it names.
  const [dialog, open] = useDialog();
  const own = behind.filter((machine) => approves(account, machine));
  const others = behind.filter((machine) => !approves(account, machine));
  return (
    <>
      {own.length > 0 && (
        <Button icon={ArrowUpCircle} onClick={() => open(<Upgrade own={own} others={others} />)}>
          Upgrade…
        </Button>
      )}
      {dialog}
    </>
  );
}

function Upgrade({ own, others }: { own: Machine[]; others: Machine[] }) {
  const { connection, account } = useHub();
  const [, navigate] = useLocation();
  const [online, offline] = [own.filter(({ online }) => online), own.filter(({ online }) => !online)];
  const [withOffline, setWithOffline] = useState(online.length === 0);
  const targets = withOffline ? [...online, ...offline] : online;
  // The id lasts as long as the dialog, so that sending it again can't start a second run.
  const [run] = useState(randomId);

  async function start({ text }: FormValues): Promise<void> {
    const [canary, batch] = ["canary", "batch"].map((name) => Number(text(name)) || undefined);
    await startRun(connection, { task: { upgrade: true }, canary, batch }, targets, { run });
    navigate(`/fleet/${run}`);
  }

  return (
    <FormModal
      title={`Upgrade ${machinesCounted(targets.length)}?`}
      sticky
      startsWork
      submit="Start the upgrade"
      onSubmit={start}
    >
      {offline.length > 0 && (
        <Checkbox
          label={`Include ${machinesCounted(offline.length)} offline`}
          hint={`${someOf(offline.map(nameOf))}. One whose link the hub refuses as too old can still be upgraded.`}
          checked={withOffline}
          disabled={online.length === 0}
          onChange={({ target }) => setWithOffline(target.checked)}
        />
      )}
      <div className="rounded-lg bg-wash px-3 py-2 text-[13px]">
        <AllNames names={targets.map(nameOf)} />
      </div>
      {others.length > 0 && <Notice tone="info">Not yours to upgrade: {someOf(others.map(nameOf))}.</Notice>}
      <p className="text-[13px] text-muted leading-relaxed">
        Each fetches the hub's build of {account.hub.version} and restarts its daemon. Commands and shells go
        on, and an agent's turn is interrupted. A machine that can't link with the new build goes back by
        itself, and no later stage starts.
      </p>
      {targets.length > 1 && (
        <div className="grid grid-cols-2 gap-3">
          <Field label="Canary" name="canary" hint="Machines that go first" defaultValue={1} {...SIZE} />
          <Field label="Batch" name="batch" hint="Machines in a stage" defaultValue={10} {...SIZE} />
        </div>
      )}
    </FormModal>
  );
}
