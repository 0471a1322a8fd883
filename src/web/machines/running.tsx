import { FarhandError } from "../../base/errors.ts";
import { describeProcess, PROCESS_KINDS } from "../../present/processes.ts";
import { revealText } from "../../present/text.ts";
import { BEYOND_REACH, type RunningProcess } from "../../protocol/processes.ts";
import { type Machine, nameOf } from "../../protocol/records.ts";
import { useHub } from "../data/hub.tsx";
import { useMethodQuery } from "../data/queries.ts";
import { Confirm } from "../ui/form.tsx";
import { RowMenu } from "../ui/menu.tsx";
import { type Column, DialogItem, QueryTable, Section } from "../ui/sections.tsx";
import { Ago } from "../ui/time.tsx";

const COLUMNS: Column<RunningProcess>[] = [
  {
    title: "Command",
    kind: "main",
    cell: (job) => <code className="line-clamp-3 text-xs">{revealText(describeProcess(job))}</code>,
  },
  { title: "Kind", minor: true, cell: ({ kind }) => PROCESS_KINDS[kind] },
  { title: "Person", cell: ({ person }) => person.name },
  { title: "Started", minor: true, cell: ({ started }) => <Ago time={started} /> },
];

/** The commands, shells and forwards that run on a machine, each of which can be stopped. */
export function Running({ machine }: { machine: Machine }) {
  const { connection } = useHub();
  const query = useMethodQuery("jobs.list", { machine: machine.id });

  async function stop({ id }: RunningProcess) {
    const { stopped } = await connection.call("jobs.stop", { machine: machine.id, id });
    if (!stopped) throw new FarhandError("denied", BEYOND_REACH);
  }

  return (
    <Section title="Running" text="Approvers see what everyone runs through Farhand; others see their own.">
      <QueryTable
        label="Running"
        query={query}
        columns={COLUMNS}
        empty={<p className="px-3 text-[13px] text-muted">Nothing is running.</p>}
        menu={(job) => (
          <RowMenu of={job.id}>
            <DialogItem text="Stop" danger>
              <Confirm title={`Stop this on ${nameOf(machine)}?`} submit="Stop it" onSubmit={() => stop(job)}>
                <code className="text-xs">{revealText(job.command)}</code> ends, with all that it started.
              </Confirm>
            </DialogItem>
          </RowMenu>
        )}
      />
    </Section>
  );
}
