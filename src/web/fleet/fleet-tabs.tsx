import { Tabs } from "../ui/page.tsx";

export const FLEET_TABS = { "/fleet": "Runs", "/schedules": "Schedules", "/triggers": "Triggers" };

export function FleetTabs({ current }: { current: keyof typeof FLEET_TABS }) {
  return <Tabs name="Kinds of work" tabs={FLEET_TABS} current={current} />;
}
