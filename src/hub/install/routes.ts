import { Readable } from "node:stream";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { FarhandError } from "../../base/errors.ts";
import { shellWord } from "../../base/quoting.ts";
import { downloadPath, OFFER_PATH } from "../../protocol/install.ts";
import type { HubContext } from "../context/context.ts";
import { openTo } from "../http/guard.ts";
import { type Downloads, packDownloads, piecesOf } from "./downloads.ts";

/** How many downloads may be under way. An installer that is refused tries again. */
const AT_ONCE = { all: 64, fromOneAddress: 8 };
/** A download loses its place if it stands still, or creeps, for this long. */
const CUT_OFF_MS = { stalled: 30_000, whole: 15 * 60_000 };
/** After a failure, such as a full disk, requests get that failure for this long and cause no new attempt. */
const REPACK_MS = 10_000;

/** Serves the install line and the hub's own build. Neither holds anything private, so they need no sign-in. */
export function installRoutes(app: FastifyInstance, { site, quota }: HubContext): void {
  const options = { ...openTo("anyone"), exposeHeadRoute: false };
  const underWay: string[] = [];
  let packing: Promise<Downloads> | undefined;

  function downloadsFor({ ip: address }: FastifyRequest): Promise<Downloads> {
    quota.spendRequest({ address });
    packing ??= packDownloads().catch((error) => {
      setTimeout(() => (packing = undefined), REPACK_MS).unref();
      throw error;
    });
    return packing;
  }

  function takePlace(address: string, reply: FastifyReply): void {
    const own = underWay.filter((other) => other === address).length;
    if (underWay.length >= AT_ONCE.all || own >= AT_ONCE.fromOneAddress) {
      reply.header("retry-after", 5);
      throw quota.refuse("downloads", "The hub is sending its build to many machines. Try again shortly.");
    }
    const cut = () => reply.raw.destroy();
    const timer = setTimeout(cut, CUT_OFF_MS.whole);
    underWay.push(address);
    reply.raw.setTimeout(CUT_OFF_MS.stalled, cut).once("close", () => {
      clearTimeout(timer);
      underWay.splice(underWay.indexOf(address), 1);
    });
  }

  app.get("/install.sh", options, async (request, reply) => {
    const { host = "" } = request.headers;
    if (!/^[\w.:[\]-]+$/.test(host))
      throw new FarhandError("invalid", "The Host header is not a host's name.");
    const script = scriptFor(await downloadsFor(request), site.urlFor(host));
    return reply.type("text/plain; charset=utf-8").send(script);
  });

  app.get(`/${OFFER_PATH}`, options, async (request) => (await downloadsFor(request)).offer);

  app.get<{ Params: { sha256: string } }>(`/${downloadPath(":sha256")}`, options, async (request, reply) => {
    const { ip: address, params } = request;
    const download = (await downloadsFor(request)).files.find(({ sha256 }) => sha256 === params.sha256);
    if (!download) throw new FarhandError("not_found", "The hub has another build now. Start again.");
    // A caller who left during the packing would never give its place back.
    if (request.socket.destroyed) return reply.hijack();
    takePlace(address, reply);
    return reply
      .headers({
        "content-type": "application/gzip",
        "content-length": download.bytes,
        "cache-control": "public, max-age=31536000, immutable",
      })
      .send(Readable.from(piecesOf(download), { objectMode: false }));
  });

  app.addHook("onClose", async () => {
    const packed = await packing?.catch(() => undefined);
    for (const { file } of packed?.files ?? []) await file.close();
  });
}

function scriptFor({ script, offer, build }: Downloads, hub: string): string {
  const settings = {
    hub,
    build: offer.build,
    version: offer.version,
    archive_sha256: offer.archive,
    node_sha256: offer.node?.sha256 ?? "",
    node_platform: offer.node?.platform ?? "",
    node_version: process.version,
    oldest_node: build.node,
  };
  return Object.entries(settings).reduce(
    (text, [name, value]) => text.replace(`'@${name}@'`, () => shellWord(value)),
    script,
  );
}
