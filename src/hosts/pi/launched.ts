import { fileURLToPath } from "node:url";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { LAUNCHED, PARENT_VARIABLE, type Parent, STARTUP_VARIABLE, type Startup } from "../runtime.ts";
import { readStartup } from "../startup.ts";
import { register } from "./index.ts";
import { renameInResumeLine } from "./internals.ts";

const shared = globalThis as { [LAUNCHED]?: Startup };

/** A later session reads the config again, as in plain pi. The launch's address may be a flag's, so it reaches no file. */
async function restart(first: Startup | undefined): Promise<Startup> {
  const parent = process.env[PARENT_VARIABLE];
  if (!parent) throw new Error("This file is generated for one launch. Start it with `strata-pi launch`.");
  const { cwd, flags = {}, trustFlag }: Parent = JSON.parse(parent);
  const known = first?.server && { baseUrl: first.settings.config.strata.baseUrl, server: first.server };
  const memory = { read: () => known, write: () => {} };
  const keyArguments = process.argv.flatMap((arg, at, all) =>
    /^--(api-key|model|provider)$/.test(arg) ? [arg, all[at + 1] ?? ""] : [],
  );
  const sources = { cwd, flags, env: process.env, piArgs: [...keyArguments, ...(trustFlag ? [trustFlag] : [])] };
  return { ...first, ...(await readStartup(sources, { isWanted: () => true, memory })) };
}

/** The entry of the generated extension. */
export default async function launched(pi: ExtensionAPI): Promise<void> {
  const handed = process.env[STARTUP_VARIABLE];
  // It can hold keys, and the model's shell commands inherit the environment.
  delete process.env[STARTUP_VARIABLE];
  const startup: Startup = handed ? JSON.parse(handed) : await restart(shared[LAUNCHED]);
  shared[LAUNCHED] = startup;
  if (startup.child) process.argv[1] = startup.child.script;
  if (startup.child?.runtime) process.execPath = startup.child.runtime;
  pi.on("session_shutdown", ({ reason }, ctx) => {
    if (reason === "quit" && ctx.mode === "tui" && startup.command) renameInResumeLine(process.stdout, startup.command);
  });
  register(pi, startup, fileURLToPath(import.meta.url));
}
