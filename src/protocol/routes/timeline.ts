import * as z from "zod";
import { LIMITS } from "../limits.ts";
import { CallRange, MissingMachine, PAGE_ROWS, TimelineRow } from "../timeline.ts";
import { route, Time } from "./route.ts";

const Filters = CallRange.pick({ user: true, tool: true }).extend({
  /** Names, globs or labels. Absent: all machines, with those that have been removed and left a copy. */
  machines: z.string().max(LIMITS.machineListLength).optional(),
  since: Time.optional(),
  until: Time.optional(),
  order: CallRange.shape.order.default("oldest"),
});

const Paging = {
  /** The `next` of the page before. */
  cursor: z
    .string()
    .regex(/^[\dTZ:.-]{24}_[\da-f-]{36}_\d{10,16}$/, 'expected the "next" of an earlier page')
    .optional(),
  limit: z.coerce.number().int().min(1).max(PAGE_ROWS).default(100),
};

const TimelinePage = z.object({
  rows: z.array(TimelineRow),
  missing: z.array(MissingMachine),
  /** Absent: this is the last page. */
  next: z.string().optional(),
});

export const TIMELINE_ROUTES = {
  "timeline.read": route("GET", "api/v1/timeline", "runner", {
    summary: "Give a page of who ran what on which machine, and name the machines that did not answer",
    input: Filters.extend(Paging),
    output: TimelinePage,
  }),
  "timeline.search": route("POST", "api/v1/timeline/search", "runner", {
    summary: "Give the same, for a list of machines that is too long for a URL",
    input: Filters.extend(Paging),
    output: TimelinePage,
  }),
  "timeline.csv": route("GET", "api/v1/timeline.csv", "runner", {
    summary: "Give every page of the timeline as CSV",
    input: Filters,
    output: z.string(),
    style: "csv",
  }),
};
