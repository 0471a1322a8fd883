import { join } from "node:path";
import tailwind from "@tailwindcss/vite";
import react from "@vitejs/plugin-react";
import { defineConfig, type Plugin } from "vite";

/**
 * Every zod schema can describe itself as JSON Schema, so the bundler keeps that code, which the app never runs.
 * This cuts the references to it. If zod renames them, the app only grows.
 */
const withoutJsonSchema: Plugin = {
  name: "without-json-schema",
  transform: {
    filter: { id: /\/zod\/v4\/classic\/schemas\.js$/ },
    handler: (code) =>
      `${code.replace(/(processors\.\w+Processor|create\w+JSONSchemaMethod)\(/g, "noJsonSchema(")}
      function noJsonSchema() { throw new Error("vite.config.ts leaves JSON Schema out of the web app."); }`,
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
