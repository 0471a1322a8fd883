import { gfmFromMarkdown } from "mdast-util-gfm";
import { gfm } from "micromark-extension-gfm";
import {
  Component,
  type ComponentType,
  createContext,
  lazy,
  memo,
  type ReactNode,
  Suspense,
  use,
} from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import { blocksOf } from "./blocks.ts";

const Highlighted = lazy(() => import("./highlighted.tsx"));

/** Parses GitHub's tables, task lists and the like. remark-gfm would also bring the code that writes Markdown. */
function parseGfm(this: {
  data(key: "micromarkExtensions" | "fromMarkdownExtensions", value: unknown[]): unknown;
}) {
  this.data("micromarkExtensions", [gfm()]);
  this.data("fromMarkdownExtensions", [gfmFromMarkdown()]);
}

const PLUGINS = [parseGfm];
/** Past these lengths, parsing or colouring one block would hold the page up. */
const MAX_GROWING_BLOCK = 3_000;
const MAX_BLOCK = 50_000;
const MAX_HIGHLIGHTED = 10_000;

/** Draws code that has no language. Absent: it is only text. */
export const InlineCode = createContext<ComponentType<{ text: string }> | undefined>(undefined);

function PlainCode({ text }: { text: string }) {
  const Code = use(InlineCode);
  return Code ? <Code text={text} /> : <code>{text}</code>;
}

function ExternalLink({ href, children }: { href?: string; children?: ReactNode }) {
  // Any other address would be a path on the machine, which this page would take for one on the hub.
  if (!href || !/^(https?|mailto):/i.test(href)) return children;
  return (
    <a href={href} title={href} target="_blank" rel="noreferrer">
      <InlineCode value={undefined}>{children}</InlineCode>
    </a>
  );
}

const COMPONENTS: Components = {
  // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
  pre: ({ children }) => <pre tabIndex={0}>{children}</pre>,
  a: ExternalLink,
  // Loading an image would send its URL, and whatever a misled model put in it, to a stranger.
  img: ({ src, alt }) => <ExternalLink href={src}>{alt || src}</ExternalLink>,
};

const WITH_COLOURS: Components = {
  ...COMPONENTS,
  code({ className, children }) {
    const language = className?.replace("language-", "");
    const code = String(children ?? "");
    if (!language || code.length > MAX_HIGHLIGHTED) return <PlainCode text={code} />;
    return (
      <code>
        <Suspense fallback={code}>
          <Highlighted language={language} code={code} />
        </Suspense>
      </code>
    );
  },
};

/** Raw HTML shows as text. `growing`: more is on its way. */
export const Markdown = memo(function Markdown({ text, growing }: { text: string; growing?: boolean }) {
  return (
    <div dir="auto" className="markdown">
      {blocksOf(text).map((block, at, all) => (
        <Block key={at} text={block} growing={growing === true && at === all.length - 1} />
      ))}
    </div>
  );
});

const Block = memo(function Block({ text, growing }: { text: string; growing: boolean }) {
  if (text.length > (growing ? MAX_GROWING_BLOCK : MAX_BLOCK)) return <p>{text}</p>;
  return (
    <OrPlain text={text}>
      <ReactMarkdown remarkPlugins={PLUGINS} components={growing ? COMPONENTS : WITH_COLOURS}>
        {text}
      </ReactMarkdown>
    </OrPlain>
  );
});

/** Markdown that is nested deeply enough overflows the parser's stack. That must not take the page with it. */
class OrPlain extends Component<{ text: string; children: ReactNode }> {
  override state = { failed: false };

  static getDerivedStateFromError() {
    return { failed: true };
  }

  override render() {
    return this.state.failed ? <p>{this.props.text}</p> : this.props.children;
  }
}
