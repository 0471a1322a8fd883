import { expect, test } from "vitest";
import { looksLikeFile } from "./file-names.ts";

test.each([
  "/etc/hosts",
  "~/.bashrc",
  "./deploy",
  "../a.b",
  "report.csv",
  "out/größe.tar.gz",
  "/srv/Q3 report.pdf",
])("%s is offered as a download", (text) => expect(looksLikeFile(text)).toBe(true));

test.each([
  ...["df -h", "cat report.csv", "/bin/cat /etc/a.conf", "./run a.txt", "/undo", "/var/log/", "..", "/srv/."],
  ...["*.log", ".log", "os.path", "1.2.3", "example.com", "https://example.com/a.txt", "and/or", "a.txt\n"],
])("%j is not", (text) => expect(looksLikeFile(text)).toBe(false));
