import "./no-eval.ts";
import "./install/start.tsx";
import "./styles.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { Router } from "wouter";
import { App } from "./app.tsx";
import { createQueryClient } from "./data/cache.ts";

const root = document.getElementById("root");
if (root) {
  createRoot(root).render(
    <Router base={new URL(document.baseURI).pathname.replace(/\/$/, "")}>
      {/* This client serves the pages before sign-in. HubProvider has its own. */}
      <QueryClientProvider client={createQueryClient()}>
        <App />
      </QueryClientProvider>
    </Router>,
  );
}
