import { type Machine, nameOf, type SessionSummary } from "../../protocol/records.ts";
import { directChats, searchMachines } from "../data/lists.ts";

/** About as many machines as fit in the sidebar with their chats. */
const FEW_MACHINES = 8;
const CHATS_SHOWN = { few: 5, many: 2 };

export type Row =
  | { kind: "machine"; machine: Machine; chat?: SessionSummary }
  | { kind: "chat"; machine: Machine; chat: SessionSummary }
  | { kind: "more"; machine: Machine; count: number }
  | { kind: "note"; text: string };

interface View {
  /** The chats that have a card for this person. */
  waiting: Set<string>;
  /** The machines that show all of their chats. */
  unfolded: string[];
  filter: string;
  /** What the page shows. It always has a row, even if it is not listed or the filter leaves it out. */
  openChat?: SessionSummary;
  openMachine?: string;
}

export function isLarge(machines: Machine[]): boolean {
  return machines.length > FEW_MACHINES;
}

/** In the order of the names that are shown, with web-2 before web-10. */
export function byName(machines: Machine[]): Machine[] {
  const { compare } = new Intl.Collator(undefined, { numeric: true });
  return machines.toSorted((one, other) => compare(nameOf(one), nameOf(other)));
}

/** The sidebar's rows. In a large fleet, the machines that this person has chats on come first. */
export function rowsOf(machines: Machine[], chats: SessionSummary[], view: View): Row[] {
  const { waiting, unfolded, filter, openChat, openMachine = openChat?.machine } = view;
  const large = isLarge(machines);
  const direct = directChats(chats);
  const byMachine = new Map<string, SessionSummary[]>();
  for (const chat of new Set([...chats, ...(openChat ? [openChat] : [])])) {
    // A chat with no title gets a row only if a person made it here on purpose.
    const listed = chat.title || chat === openChat || (chat.kind === "agent" && !chat.terminal);
    if (!listed || chat === direct.get(chat.machine)) continue;
    if (!byMachine.get(chat.machine)?.push(chat)) byMachine.set(chat.machine, [chat]);
  }

  function section(machine: Machine): Row[] {
    const own = byMachine.get(machine.id)?.sort((a, b) => b.updated.localeCompare(a.updated)) ?? [];
    const newest = unfolded.includes(machine.id) ? own.length : CHATS_SHOWN[large ? "many" : "few"];
    const shown = own.filter(
      (chat, at) => at < newest || chat === openChat || chat.unread || chat.running || waiting.has(chat.id),
    );
    const count = own.length - shown.length;
    return [
      { kind: "machine", machine, chat: direct.get(machine.id) },
      ...shown.map((chat): Row => ({ kind: "chat", machine, chat })),
      ...(count > 0 ? [{ kind: "more", machine, count } as const] : []),
    ];
  }
  const under = (text: string, some: Machine[]): Row[] =>
    some.length > 0 ? [{ kind: "note", text }, ...some.flatMap(section)] : [];

  if (filter) {
    const found = searchMachines(machines, filter);
    const open = machines.filter((machine) => machine.id === openMachine && !found.includes(machine));
    const rows: Row[] =
      found.length > 0 ? found.flatMap(section) : [{ kind: "note", text: "No machine matches" }];
    return [...rows, ...under("Open", open)];
  }
  const isUsed = ({ id }: Machine) => byMachine.has(id) || direct.has(id);
  const used = large ? machines.filter(isUsed) : [];
  if (used.length === 0) return machines.flatMap(section);
  return [
    ...used.flatMap(section),
    ...under(
      "No chats yet",
      machines.filter((machine) => !isUsed(machine)),
    ),
  ];
}
