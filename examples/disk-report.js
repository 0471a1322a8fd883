// Finds the machines whose disks are filling up, and asks the agent on each of them why.
//
//   node examples/disk-report.js [MACHINES] [PERCENT]
import { connect } from "farhand";

const [machines = "*", limit = "80"] = process.argv.slice(2);
const fleet = await connect();
try {
  const { results } = await fleet.execMany(machines, "df -P /");
  const full = [];
  for (const { hostname, status, stdout } of results) {
    const used = /(\d+)%/.exec(stdout)?.[1];
    console.log(`${hostname}: ${used ? `${used}% used` : status}`);
    if (Number(used) >= Number(limit)) full.push(hostname);
  }

  if (full.length > 0) {
    const { groups } = await fleet.askMany(full, "What is filling the disk? Answer in one line.", {
      mode: "plan",
      onCard: ({ hostname, subject }) => console.error(`${hostname} waits for an answer: ${subject}`),
    });
    for (const { hostnames, text, error } of groups)
      console.log(`\n${hostnames.join(", ")}: ${error?.message ?? text}`);
  }
} finally {
  await fleet.close();
}
