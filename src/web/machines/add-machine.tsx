import { useMutation } from "@tanstack/react-query";
import { useEffect, useId, useState } from "react";
import { isTagged, type Machine, nameOf } from "../../protocol/records.ts";
import { LIFETIMES } from "../account/lifetimes.ts";
import { useHub } from "../data/hub.tsx";
import { useLists, useMethodQuery } from "../data/queries.ts";
import { machinesCounted, someOf } from "../fleet/names.tsx";
import { Button, Copyable } from "../ui/button.tsx";
import { SegmentedControl, Select } from "../ui/controls.tsx";
import { Modal } from "../ui/dialog.tsx";
import { Field } from "../ui/form.tsx";
import { ErrorNotice, Notice, PresenceDot, Spinner } from "../ui/status.tsx";
import { installLine, problemsOf } from "./install-line.ts";
import { goesBy, predecessorOf, ReplaceNotice } from "./replace.tsx";

const AMOUNTS = { one: "One machine", many: "Many" };
const OWNERS = { mine: "Mine", team: "The team's" };
const MEANINGS = {
  mine: "You approve its cards, and teammates need one even to look.",
  team: "A shared machine: teammates can look without a card, and the workspace's admins approve the rest.",
};
const [HOUR, DAY] = [3_600, 86_400];

interface Choice {
  amount: keyof typeof AMOUNTS;
  owner: keyof typeof OWNERS;
}

export default function AddMachine() {
  const { account } = useHub();
  const machines = useLists().lists?.machines;
  const [choice, choose] = useState<Choice>({ amount: "one", owner: "mine" });
  const [form, setForm] = useState({ name: "", labels: "" });
  const [days, setDays] = useState("30");
  const { key, ids, create, isPending, error } = useKeys(choice);
  const enrolled = useMethodQuery("machines.list", { keys: ids, limit: 1_000 }).data ?? [];
  const users = useMethodQuery("machines.list", { keys: key ? [key.id] : [], limit: 1 });
  const isOne = choice.amount === "one";
  const isSpent = isOne && users.current && Boolean(users.data?.length);

  const typed = isOne ? form : { ...form, name: "" };
  const problems = problemsOf(typed);
  const isTaken = !isSpent && machines?.some((machine) => goesBy(machine, typed.name.trim()));
  const bound = (field: keyof typeof form) => ({
    value: form[field],
    problem: problems[field],
    onChange: (value: string) => setForm({ ...form, [field]: value }),
  });

  function addAnother(): void {
    setForm({ ...form, name: "" });
    create(HOUR);
  }

  return (
    <Modal title="Add a machine" sticky>
      {account.hub.url === null && <LoopbackWarning />}
      <div className="space-y-1.5">
        <div className="flex flex-wrap gap-2">
          <SegmentedControl
            label="How many"
            options={AMOUNTS}
            value={choice.amount}
            onChange={(amount) => choose({ ...choice, amount })}
          />
          {account.workspace_admin && (
            <SegmentedControl
              label="Whose"
              options={OWNERS}
              value={choice.owner}
              onChange={(owner) => choose({ ...choice, owner })}
            />
          )}
        </div>
        <p className="text-muted text-xs">
          {MEANINGS[choice.owner]} {!account.workspace_admin && "A workspace admin can add one for the team."}
        </p>
      </div>
      <div className="grid gap-3 sm:grid-cols-2">
        {isOne && <CheckedField label="Name" placeholder="Its hostname" {...bound("name")} />}
        <CheckedField label="Labels" placeholder="env=prod role=web" {...bound("labels")} />
        {!isOne && !key && (
          <Select
            label="The key expires"
            options={LIFETIMES}
            value={days}
            onChange={({ target }) => setDays(target.value)}
          />
        )}
      </div>
      <p hidden={isSpent} className="text-[13px] text-muted leading-relaxed">
        {isOne
          ? "Run this on the machine, as root or as the account that the agent should use. It installs Farhand and keeps it running. The machine dials out, so it needs no open port."
          : "For cloud-init or Ansible: one line, run as root, enrols each machine under its own hostname. Keep it as you would a password. You can revoke its key under Account."}
      </p>
      <ErrorNotice error={error} />
      {!key && (!isOne || error) && (
        <Button look="primary" disabled={isPending} onClick={() => create(isOne ? HOUR : Number(days) * DAY)}>
          {isOne ? "Try again" : "Make a reusable key"}
        </Button>
      )}
      {key && !isSpent && !problems.name && !problems.labels && (
        <Copyable
          text={installLine(account.hub.url ?? document.baseURI, key.key, typed, !isOne)}
          label="Copy the command"
        />
      )}
      {isTaken && (
        <Notice tone="warning">
          A machine is called {typed.name} already. If this is that one rebuilt, you can replace it once this
          has enrolled.
        </Notice>
      )}
      {machines && <Arrivals enrolled={enrolled} machines={machines} />}
      {isSpent && (
        <Button disabled={isPending} onClick={addAnother}>
          Add another
        </Button>
      )}
      {key && !isSpent && (
        <p role="status" className="flex items-center gap-2 text-[13px] text-muted">
          <Spinner label="Waiting" />
          {isOne
            ? "Waiting for a machine. The key works once, within an hour."
            : "Waiting for machines. Copy the line now, since its key won't be shown again."}
        </p>
      )}
    </Modal>
  );
}

/**
 * The key for each choice. One is kept when the choice changes, since its line may have been copied already.
 * A key for one machine is made unasked, and a reusable one only by `create`.
 */
function useKeys({ amount, owner }: Choice) {
  const { request } = useHub();
  const [made, setMade] = useState<(Choice & { id: string; key: string })[]>([]);
  const { mutate, isPending, error, variables } = useMutation({
    async mutationFn({ seconds, ...choice }: Choice & { seconds: number }) {
      const key = await request("keys.create", {
        kind: "enrol",
        name: choice.amount === "one" ? "Add a machine" : "Add many machines",
        single_use: choice.amount === "one",
        shared: choice.owner === "team",
        expires_in: seconds,
      });
      setMade((earlier) => [...earlier, { ...choice, ...key }]);
    },
  });
  const isChosen = (choice?: Choice) => choice?.amount === amount && choice.owner === owner;
  const key = made.findLast(isChosen);
  const isWanted = amount === "one" && !key;
  useEffect(() => {
    if (isWanted) mutate({ amount: "one", owner, seconds: HOUR });
  }, [isWanted, owner, mutate]);
  return {
    key,
    ids: made.slice(-100).map(({ id }) => id),
    create: (seconds: number) => mutate({ amount, owner, seconds }),
    isPending,
    error: isChosen(variables) ? error : null,
  };
}

interface CheckedFieldProps {
  label: string;
  placeholder: string;
  value: string;
  problem?: string;
  onChange(value: string): void;
}

function CheckedField({ problem, onChange, ...field }: CheckedFieldProps) {
  const id = useId();
  return (
    <div className="space-y-1.5">
      <Field
        {...field}
        aria-invalid={problem !== undefined}
        aria-describedby={problem && id}
        onChange={({ target }) => onChange(target.value)}
      />
      {problem && (
        <p id={id} className="wrap-anywhere text-bad text-xs">
          {problem}
        </p>
      )}
    </div>
  );
}

/** Past this many, the machines that have come are only counted. */
const NAMED_ARRIVALS = 5;

/** The machines that have enrolled with this dialog's keys, whether or not the hub knew them before. */
function Arrivals({ enrolled, machines }: { enrolled: Machine[]; machines: Machine[] }) {
  const { stale } = useLists();
  const [known] = useState(() => new Set(machines.map(({ id }) => id)));
  if (stale) return null;
  if (enrolled.length > NAMED_ARRIVALS) {
    return (
      <p role="status" className="wrap-anywhere text-[13px]">
        {machinesCounted(enrolled.length)} have enrolled: {someOf(enrolled.map(nameOf))}.
      </p>
    );
  }
  return enrolled.map((machine) => (
    <div key={machine.id} className="space-y-2">
      <p role="status" className="wrap-anywhere flex items-center gap-2 text-[13px]">
        <PresenceDot online={machine.online} />
        {nameOf(machine)} has enrolled{known.has(machine.id) && " again"}, and{" "}
        {machine.online ? "is online" : "its daemon has not linked yet"}.
      </p>
      {isTagged(machine) && <Clash machine={machine} machines={machines} />}
    </div>
  ));
}

function Clash({ machine, machines }: { machine: Machine; machines: Machine[] }) {
  const old = predecessorOf(machine, machines);
  if (old) return <ReplaceNotice old={old} successor={machine} />;
  return (
    <Notice tone="warning">
      Another machine is called {machine.hostname} too, so this one goes by {nameOf(machine)}. Edit, on its
      Overview, gives it a name of its own.
    </Notice>
  );
}

function LoopbackWarning() {
  return (
    <Notice tone="warning">
      This hub listens on loopback only, so other machines can't reach it. Start it with{" "}
      <code className="whitespace-nowrap">--host 0.0.0.0</code> to listen on the network, and with{" "}
      <code className="whitespace-nowrap">--public-url</code> to give the address that they will use, such as
      an HTTPS proxy's.
    </Notice>
  );
}
