import { existsSync } from "node:fs";
import { pendingWrites } from "../config/mirror.ts";
import { pathsIn } from "../config/paths.ts";
import { count } from "../terminal/text.ts";
import { withoutKeys } from "./pi-args.ts";
import type { Facts, LaunchPlan } from "./plan.ts";

export function shellText(command: string[]): string {
  const quoted = (arg: string): string => (process.platform === "win32" ? `"${arg}"` : Bun.$.escape(arg));
  return command.map((arg) => (/^[\w./:=@-]+$/.test(arg) ? arg : quoted(arg))).join(" ");
}

export function commandText(command: string[]): string {
  return `Runs: ${shellText(withoutKeys(command))}`;
}

export function planText(plan: LaunchPlan, { loaded: { config, agentDir }, extension, server }: Facts): string {
  const paths = pathsIn(agentDir);
  const pending = pendingWrites(agentDir, plan.writes);
  const edits = (["strata", "settings"] as const).flatMap((file) =>
    pending[file].map(
      ({ path, value }) =>
        `  ${paths[file]}: ${path.join(".")} ${value === undefined ? "is removed" : `= ${JSON.stringify(value)}`}`,
    ),
  );
  const created = [paths.strata, extension].filter((file) => !existsSync(file)).map((file) => `  ${file} is created`);
  return [
    `Server: ${config.strata.baseUrl}, ${config.strata.apiKey ? "with a key" : "no key"}, ${server.models.length} model(s)`,
    `Model: strata/${plan.model.id}, window ${count(plan.model.window)} tokens`,
    `Compaction: route ${config.compaction.route}, threshold ${config.compaction.threshold}, target ${config.compaction.target}`,
    `Writes:${edits.length + created.length === 0 ? " none" : ""}`,
    ...created,
    ...edits,
    `Sets: ${Object.keys(plan.env).join(", ")}`,
    commandText(plan.command),
  ].join("\n");
}
