import { Component, memo, type ReactNode } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";

const PLUGINS = [remarkGfm];

function ExternalLink({ href, children }: { href?: string; children?: ReactNode }) {
  // Any other address would be a path on the machine, which this page would take for one on the hub.
  if (!href || !/^(https?|mailto):/i.test(href)) return children;
  return (
    <a href={href} title={href} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}

const COMPONENTS: Components = {
  a: ExternalLink,
  // Loading an image would send its URL, and whatever a misled model put in it, to a stranger.
  img: ({ src, alt }) => <ExternalLink href={src}>{alt || src}</ExternalLink>,
};

/** Raw HTML shows as text. */
export const Markdown = memo(function Markdown({ text }: { text: string }) {
  return (
    <div dir="auto" className="markdown">
      <OrPlain text={text}>
        <ReactMarkdown remarkPlugins={PLUGINS} components={COMPONENTS}>
          {text}
        </ReactMarkdown>
      </OrPlain>
    </div>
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
