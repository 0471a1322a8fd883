import { Fragment, type ReactNode } from "react";

export interface Option {
  label: string;
  description?: string;
  /** A second line. */
  detail?: ReactNode;
  /** The heading that it stands under. */
  group?: string;
}

interface Props<T> {
  id: string;
  label: string;
  className: string;
  entries: readonly T[];
  index: number;
  onTake(entry: T): void;
}

/** The list for a text box that keeps the focus and moves `index`. An option's id is the list's, a dash and its index. */
export function OptionList<T extends Option>({ id, label, className, entries, index, onTake }: Props<T>) {
  return (
    <div id={id} role="listbox" aria-label={label} className={`overflow-y-auto p-1 text-[13px] ${className}`}>
      {entries.map((entry, at) => (
        <Fragment key={at}>
          {entry.group !== entries[at - 1]?.group && (
            <p className="px-2 pt-2 pb-1 font-medium text-muted text-xs">{entry.group}</p>
          )}
          <div
            id={`${id}-${at}`}
            role="option"
            tabIndex={-1}
            aria-selected={at === index}
            ref={at === index ? reveal : undefined}
            className="cursor-pointer rounded-md px-2 py-1.5 hover:bg-wash aria-selected:bg-wash"
            onMouseDown={(event) => {
              event.preventDefault();
              onTake(entry);
            }}
          >
            <div className="flex gap-3">
              <span
                className={`shrink-0 truncate font-medium ${entry.description ? "max-w-2/3" : "max-w-full"}`}
              >
                {entry.label}
              </span>
              <span className="truncate text-muted">{entry.description}</span>
            </div>
            {entry.detail && (
              <p dir="auto" className="wrap-anywhere mt-0.5 line-clamp-2 text-muted text-xs">
                {entry.detail}
              </p>
            )}
          </div>
        </Fragment>
      ))}
    </div>
  );
}

function reveal(option: HTMLElement | null): void {
  option?.scrollIntoView({ block: "nearest" });
}
