import type { Definition } from "./definition.ts";

export const LABEL = "farhand.daemon";

const ENTITIES = Object.entries({ "&": "&amp;", "<": "&lt;", ">": "&gt;" });

export function plist({ command, environment, paths }: Definition): string {
  const variables = Object.entries(environment).map(([name, value]) => `<key>${name}</key>${string(value)}`);
  return `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>${string(LABEL)}
  <key>ProgramArguments</key>
  <array>
    ${command.map(string).join("\n    ")}
  </array>
  <key>EnvironmentVariables</key>
  <dict>
    ${variables.join("\n    ")}
  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><true/>
  <key>StandardOutPath</key>${string(paths.serviceLog)}
  <key>StandardErrorPath</key>${string(paths.serviceLog)}
</dict>
</plist>
`;
}

export function placesInPlist(text: string): Pick<Definition, "environment"> {
  const entries = [...text.matchAll(/<key>([A-Z_]+|[a-z]+_proxy)<\/key><string>(.*)<\/string>/g)].map(
    ([, name, value = ""]) => [
      name,
      ENTITIES.reduceRight((plain, [character, entity]) => plain.replaceAll(entity, character), value),
    ],
  );
  return { environment: Object.fromEntries(entries) };
}

function string(text: string): string {
  return `<string>${ENTITIES.reduce((xml, [character, entity]) => xml.replaceAll(character, entity), text)}</string>`;
}
