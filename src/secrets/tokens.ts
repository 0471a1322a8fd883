import { rules } from "@secretlint/secretlint-rule-preset-recommend";
import { anyOf, captured, type Span } from "./patterns.ts";

// Tokens that can be told by their shape alone, wherever they stand.

/** The part of secretlint's rule interface that its scanners use. Its own runner is asynchronous, and works on whole files. */
interface Rule {
  meta: { id: string };
  create(
    context: { createTranslator(): () => void; report(found: { range: [number, number] }): void },
    options: object,
  ): { file(source: { content: string }): void };
}

/** The rules that need a file, obey comments in the text, or report a whole URL, setting or key and not just its value. */
const LEFT_OUT = /-(aws|gcp|basicauth|database-connection-string|privatekey|filter-comments)$/;
const SECRETLINT: Rule[] = rules.filter(({ meta }: Rule) => !LEFT_OUT.test(meta.id));

/** Shapes that secretlint lacks, or knows only at one exact length. */
const SHAPE = anyOf(
  /fh_[a-z_]{1,20}_[0-9a-f]{64}/, // Farhand
  /(?:AKIA|ASIA)[A-Z0-9]{16}\b/, // AWS
  /AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}/, // Google
  /[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9+/]{24,}/, // Stripe
  /sk-(?=[\w-]{0,80}[A-Za-z0-9]{20})[\w-]{20,}/, // OpenAI, and the many who copy its prefix
  /gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,}/,
  /gl(?:rt|dt|ptt|cbt)-[\w-]{20,}/, // GitLab's runners and deployments
  /hf_[A-Za-z0-9]{30,}|hv[sbr]\.[\w-]{24,}/, // Hugging Face, Vault
  /do[opr]_v1_[0-9a-f]{64}/, // DigitalOcean
  /tskey-[a-z]{1,10}-[\w-]{20,}/, // Tailscale
  /pypi-AgE[\w-]{40,}/,
  /AGE-SECRET-KEY-1[A-Z0-9]{50,}/,
  /(?:SK|key-)[0-9a-f]{32}\b/, // Twilio, Mailgun
  /(?:bot)?\d{8,10}:AA[\w-]{32,}/, // Telegram
  /eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}/, // A signed JSON Web Token
);

/** A match starts only where a word does, so a long word is tried once. */
const TOKEN = new RegExp(`(?<![\\w-])(${SHAPE.source})`, "dg");

/** No token is shorter. */
export const TOKEN_HINT = /\S{20}/;
/** Every token has a run like this, which few paths and names do. Most texts are spared the rules. */
const RANDOM_RUN = /(?<![\w+-])(?=[\w+-]{20})[a-z_+-]*[A-Z\d]/;

export function findTokens(text: string): Span[] {
  if (!RANDOM_RUN.test(text)) return [];
  const spans = captured(text, TOKEN);
  const context: Parameters<Rule["create"]>[0] = {
    createTranslator: () => () => undefined,
    report: ({ range: [start, end] }) => void spans.push({ start, end }),
  };
  for (const rule of SECRETLINT) rule.create(context, {}).file({ content: text });
  // Documentation writes a token's prefix and then filler.
  return spans.filter(({ start, end }) => !/EXAMPLE$|[xX]{12}/.test(text.slice(start, end)));
}
