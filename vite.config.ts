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

export default defineConfig({
  root: join(import.meta.dirname, "src/web"),
  // The hub sets <base>, so that the app also works under a path behind a proxy.
  base: "./",
  // The content security policy allows no inlined fonts.
  build: { assetsInlineLimit: 0, chunkSizeWarningLimit: 800 },
  plugins: [react(), tailwind(), withoutJsonSchema],
});
