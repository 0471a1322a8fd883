import { X } from "lucide-react";
import { Link } from "wouter";
import { timeAgo } from "../../base/time.ts";
import { plainText } from "../../present/text.ts";
import type { RoutineNotice } from "../../protocol/routes/routines.ts";
import { useHub } from "../data/hub.tsx";
import { useAction } from "../data/queries.ts";
import { dateTimeOf } from "../ui/format.ts";
import { Section } from "../ui/sections.tsx";
import { ErrorNotice, Notice } from "../ui/status.tsx";
import { WorkButton, WorkSubject } from "../ui/work-button.tsx";

/** The hub gives this many at a time. */
const PAGE = 100;

/** What the person's schedules and triggers have told them, newest first. */
export function Notices({ notices }: { notices: RoutineNotice[] }) {
  const { request } = useHub();
  const { mutate, isPending, error } = useAction();
  const dismiss = (some: RoutineNotice[]) => request("notices.dismiss", { ids: some.map(({ id }) => id) });
  /** Takes those that are shown and all before them, and none that comes meanwhile. */
  async function dismissAll(): Promise<void> {
    for (
      let page = notices;
      page.length > 0;
      page = await request("notices.list", { before: page.at(-1)?.id })
    )
      await dismiss(page);
  }
  return (
    <Section
      title="Notices"
      action={
        <WorkSubject value={notices[0]?.id ?? ""}>
          <WorkButton disabled={isPending} onClick={() => mutate(dismissAll)}>
            Dismiss all
          </WorkButton>
        </WorkSubject>
      }
    >
      <ErrorNotice error={error} />
      <div className="divide-y rounded-lg border text-[13px]">
        {notices.map((notice) => (
          <Row key={notice.id} notice={notice} onDismiss={() => mutate(() => dismiss([notice]))} />
        ))}
      </div>
      {notices.length >= PAGE && (
        <p className="text-muted text-xs">
          These are the latest {PAGE}. Any earlier ones follow as you dismiss them.
        </p>
      )}
    </Section>
  );
}

function Row({ notice, onDismiss }: { notice: RoutineNotice; onDismiss(): void }) {
  const { at, body, page, run, session, webhook } = notice;
  const title = plainText(notice.title);
  return (
    <article aria-label={title} className="space-y-2 p-3">
      <div className="flex items-start gap-2">
        <h3 className="wrap-anywhere flex-1 font-medium leading-5">{title}</h3>
        <time dateTime={at} title={dateTimeOf(at)} className="shrink-0 text-muted text-xs leading-5">
          {timeAgo(at)}
        </time>
        <WorkButton
          look="quiet"
          icon={X}
          label={`Dismiss ${title}`}
          className="-m-1.5 ml-0"
          onClick={onDismiss}
        />
      </div>
      <p className="wrap-anywhere whitespace-pre-wrap leading-5">{plainText(body)}</p>
      {webhook?.problem && (
        <Notice tone="warning">
          {webhook.status === "failed" ? "Its webhook failed" : "Its webhook will be tried again"}:{" "}
          {webhook.problem}
        </Notice>
      )}
      <Link href={`/${page}`} className="inline-block text-accent underline underline-offset-2">
        {session ? "Continue the chat" : run ? "Open the run" : `Open your ${page}`}
      </Link>
    </article>
  );
}
