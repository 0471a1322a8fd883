import "./no-eval.ts";
import "./install/start.ts";
import "./styles.css";
import { createRoot } from "react-dom/client";
import { Router } from "wouter";
import { App } from "./app.tsx";

const root = document.getElementById("root");
if (root) {
  createRoot(root).render(
    <Router base={new URL(document.baseURI).pathname.replace(/\/$/, "")}>
      <App />
    </Router>,
  );
}
