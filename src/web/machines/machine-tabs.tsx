import { Link, useLocation } from "wouter";

const TABS = { "": "Chat", "/overview": "Overview", "/audit": "Audit log" };

export function MachineTabs({ machine }: { machine: string }) {
  const [location] = useLocation();
  return (
    <nav aria-label="Inspector" className="flex shrink-0 gap-4 border-b px-4 text-[13px]">
      {Object.entries(TABS).map(([tail, label]) => (
        <Link
          key={tail}
          href={`/machines/${machine}${tail}`}
          aria-current={location === `/machines/${machine}${tail}` ? "page" : undefined}
          className="-mb-px border-transparent border-b-2 py-2 text-muted hover:text-ink aria-[current]:border-accent aria-[current]:font-medium aria-[current]:text-ink"
        >
          {label}
        </Link>
      ))}
    </nav>
  );
}
