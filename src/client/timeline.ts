import type { Output } from "../protocol/routes/table.ts";

type Page = Output<"timeline.read">;

/** Every page of a timeline, each read only when the one before has been used. */
export async function* timelinePages(read: (cursor?: string) => Promise<Page>): AsyncGenerator<Page> {
  let cursor: string | undefined;
  do {
    const page = await read(cursor);
    yield page;
    cursor = page.next;
  } while (cursor);
}
