import { join } from "node:path";
import tailwind from "@tailwindcss/vite";
import react from "@vitejs/plugin-react";
import { defineConfig, type Plugin } from "vite";

/**
 * Every zod schema can describe itself as JSON Schema, so the bundler keeps that code, which the app never runs.
 * This cuts the references to it. The build fails if the cut stops working, or if the app asks for a JSON Schema.
 */
const withoutJsonSchema: Plugin = {
  name: "without-json-schema",
  transform: {
    filter: { id: /\/zod\/v4\/classic\/schemas\.js$/ },
    // The methods are made whenever a schema's `~standard` is read, so only calling one may throw.
    handler: (code) => `${code
      .replace(/processors\.\w+Processor\(/g, "noJsonSchema(")
      .replace(/create\w+JSONSchemaMethod\(/g, "(() => noJsonSchema)(")}
      function noJsonSchema() { throw new Error("vite.config.ts leaves JSON Schema out of the web app."); }`,
  },
  generateBundle(_options, bundle) {
    for (const file of Object.values(bundle)) {
      if (file.type === "chunk" && /json-schema\.org|\.toJSONSchema\(/.test(file.code))
        this.error(`${file.fileName} makes JSON Schema. Either the app asks for one, or zod has changed.`);
    }
  },
};

const STRING = /(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`]*`)/.source;
const API_PROSE = new RegExp(`\\bsummary:\\s*${STRING},?|\\.describe\\(\\s*${STRING},?\\s*\\)`, "g");

/** Routes' summaries and fields' descriptions are read only for the OpenAPI document, which the hub makes. */
const withoutApiProse: Plugin = {
  name: "without-api-prose",
  enforce: "pre",
  transform: {
    filter: { id: /\/src\/protocol\/(routes\/[\w-]+|http)\.ts$/ },
    handler: (code) => code.replace(API_PROSE, ""),
  },
};

/** Parts of the Markdown libraries that the app has no use for, each with what stands in for it. */
const STAND_INS: [file: RegExp, code: string][] = [
  // SVG's attributes. Markdown is drawn without raw HTML, so it never holds an <svg>.
  [
    /\/property-information\/lib\/svg\.js$/,
    'import { create } from "./util/create.js"; export const svg = create({ space: "svg", properties: {} });',
  ],
  // A polyfill for what every browser that runs the app has.
  [/\/@ungap\/structured-clone\/esm\/index\.js$/, "export default (value) => structuredClone(value);"],
];

const withStandIns: Plugin = {
  name: "with-stand-ins",
  enforce: "pre",
  load: {
    filter: { id: STAND_INS.map(([file]) => file) },
    handler: (id) => STAND_INS.find(([file]) => file.test(id))?.[1],
  },
};

export default defineConfig({
  root: join(import.meta.dirname, "src/web"),
  // The hub sets <base>, so that the app also works under a path behind a proxy.
  base: "./",
  build: {
    // The content security policy allows no inlined fonts.
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 800,
    // The page has one script, so there is nothing for the polyfill to preload.
    modulePreload: { polyfill: false },
  },
  plugins: [react(), tailwind(), withoutJsonSchema, withoutApiProse, withStandIns],
});
