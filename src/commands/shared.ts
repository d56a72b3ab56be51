import { findServer } from "../config/discovery.ts";
import { type Loaded, loadConfig, type Sources, skippedNotice } from "../config/load.ts";
import type { Config } from "../config/schema.ts";
import type { Server } from "../server/description.ts";
import { log } from "../terminal/log.ts";

export const serverArgs = {
  "base-url": { type: "string", valueHint: "URL", description: "The Strata server's address" },
  config: { type: "string", valueHint: "FILE", description: "A config that outranks the user's and the project's" },
} as const;

export const jsonArg = { json: { type: "boolean", description: "Print JSON" } } as const;

export interface ServerFlags {
  "base-url"?: string | undefined;
  config?: string | undefined;
  model?: string | undefined;
}

export function sourcesFrom(args: ServerFlags): Sources {
  return {
    cwd: process.cwd(),
    env: process.env,
    flags: { baseUrl: args["base-url"], config: args.config, model: args.model },
  };
}

export async function loadAndWarn(args: ServerFlags): Promise<Loaded> {
  const loaded = await loadConfig(sourcesFrom(args));
  for (const warning of loaded.warnings) await log("warn", warning);
  if (loaded.skipped.length > 0) await log("warn", skippedNotice(loaded.skipped));
  return loaded;
}

export async function connect(args: ServerFlags): Promise<{ strata: Config["strata"]; server: Server }> {
  const { loaded, server } = await findServer(await loadAndWarn(args), process.env);
  return { strata: loaded.config.strata, server };
}

export function printJson(value: unknown): void {
  console.log(JSON.stringify(value, null, 2));
}
