import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

const shared = {
  testTimeout: 60_000,
  hookTimeout: 60_000,
  expect: { poll: { timeout: 20_000, interval: 20 } },
  // A process runs many files, so the product is loaded and compiled once in each.
  isolate: false,
  unstubEnvs: true,
};

/** These run twice: on a lone hub, and on two behind a balancer with PostgreSQL and NATS. */
const HUB_SUITES = [
  "accounts",
  "durability",
  "gateway",
  "http-api",
  "hub-access",
  "hub-fuzz",
  "ledger",
  "listing",
  "long-lists",
  "people",
  "namesakes",
  "route-walk",
  "search",
  "timeline-copy",
];

export default defineConfig({
  test: {
    // One more than the cores, since a test spends part of its time waiting.
    maxWorkers: Math.min(availableParallelism() + 1, 6),
    projects: [
      { test: { name: "unit", include: ["src/**/*.test.ts"], ...shared } },
      {
        test: {
          name: "e2e",
          include: ["test/**/*.test.ts"],
          globalSetup: "test/support/build.ts",
          ...shared,
        },
      },
      {
        test: {
          name: "cluster",
          include: HUB_SUITES.map((name) => `test/{hub,faults}/${name}.test.ts`),
          globalSetup: ["test/support/build.ts", "test/support/shared-services.ts"],
          setupFiles: "test/support/need-services.ts",
          ...shared,
        },
      },
    ],
  },
});
