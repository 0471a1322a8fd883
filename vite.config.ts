import { join } from "node:path";
import tailwind from "@tailwindcss/vite";
import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  root: join(import.meta.dirname, "src/web"),
  // The hub sets <base>, so that the app also works under a path behind a proxy.
  base: "./",
  // The content security policy allows no inlined fonts.
  build: { assetsInlineLimit: 0, chunkSizeWarningLimit: 800 },
  plugins: [react(), tailwind()],
});
