import { Tabs } from "../ui/page.tsx";

const TABS = { "/fleet": "Runs", "/schedules": "Schedules", "/triggers": "Triggers" };

export function FleetTabs({ current }: { current: keyof typeof TABS }) {
  return <Tabs name="Kinds of work" tabs={TABS} current={current} />;
}
