import { useState } from "react";
import { Button } from "../ui/button.tsx";
import { Select } from "../ui/controls.tsx";
import { Field } from "../ui/form.tsx";

const NAMES = ["machines", "user", "since", "until", "tool"] as const;
type Name = (typeof NAMES)[number];
type Filters = Partial<Record<Name, string>>;

const TOOLS = [
  { id: "", name: "All" },
  { id: "execute_command", name: "Commands" },
];

/** The filters in the page's URL, which have the names that the API gives them. */
export function filtersIn(params: URLSearchParams): Filters {
  return Object.fromEntries(NAMES.flatMap((name) => (params.get(name) ? [[name, params.get(name)]] : [])));
}

export function FilterForm(props: { filters: Filters; onSubmit(params: URLSearchParams): void }) {
  const { filters, onSubmit } = props;
  // What has been typed since the URL last changed.
  const url = JSON.stringify(filters);
  const [draft, setDraft] = useState({ url, values: filters });
  if (draft.url !== url) setDraft({ url, values: filters });
  const { values } = draft;
  const set = (name: Name, value: string) => setDraft({ url, values: { ...values, [name]: value } });
  const bind = (name: Name) => ({
    value: values[name] ?? "",
    onChange: ({ target }: { target: { value: string } }) => set(name, target.value),
  });
  // A link carries the moment itself, so that it shows the same rows in every time zone.
  const bindTime = (name: Name, seconds: string) => ({
    type: "datetime-local",
    max: "9999-12-31T23:59",
    value: localTime(values[name]),
    onChange: ({ target: { value } }: { target: { value: string } }) =>
      set(name, value && new Date(`${value}:${seconds}`).toISOString()),
  });
  const tools = TOOLS.some(({ id }) => id === (filters.tool ?? ""))
    ? TOOLS
    : [...TOOLS, { id: filters.tool ?? "", name: filters.tool ?? "" }];
  return (
    <form
      aria-label="Filters"
      className="grid grid-cols-2 items-end gap-3 xl:grid-cols-[1.4fr_1fr_auto_auto_auto_auto]"
      onSubmit={(event) => {
        event.preventDefault();
        const given = NAMES.map((name) => [name, values[name]?.trim() ?? ""]).filter(([, value]) => value);
        onSubmit(new URLSearchParams(given));
      }}
    >
      <Field label="Machines" placeholder="web-*, env=prod" {...bind("machines")} />
      <Field label="Person" placeholder="Anyone" {...bind("user")} />
      <div className="col-span-2 grid gap-3 sm:grid-cols-2">
        <Field label="From" {...bindTime("since", "00")} />
        <Field label="To" {...bindTime("until", "59.999")} />
      </div>
      <Select label="Calls" options={tools} {...bind("tool")} />
      <Button type="submit" look="primary" className="h-9">
        Show
      </Button>
    </form>
  );
}

/** A time as a `datetime-local` field takes it. Empty if there is none. */
function localTime(time = ""): string {
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return "";
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}
