import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { type Loaded, loadConfig, type Sources, skippedNotice } from "../config/load.ts";
import { applyWrites } from "../config/mirror.ts";
import { expandHome, pathsIn } from "../config/paths.ts";
import { checkWritable, withLock } from "../config/save.ts";
import { lastOf } from "../config/trust.ts";
import { probe } from "../server/client.ts";
import { StrataError } from "../server/errors.ts";
import { log } from "../terminal/log.ts";
import { printable } from "../terminal/text.ts";
import { ensureExtension, extensionFile } from "./bundle.ts";
import { commandText, planText } from "./dry-run.ts";
import { become } from "./exec.ts";
import { argsWithout, findLeftovers } from "./leftovers.ts";
import { piProgram } from "./pi.ts";
import { isPiCommand } from "./pi-args.ts";
import { type Facts, planLaunch } from "./plan.ts";

export interface LaunchOptions {
  dryRun?: boolean;
  /** Another way to start pi, for a caller that must outlive it. */
  start?: typeof become;
  /** The parent's trust in the project, for a child pi. */
  trusted?: boolean;
  greeting?: string;
}

/** pi reads `sessionDir` from a project's settings before it asks about trust. */
function safeSessionDir({ trusted, agentDir, piSettings }: Loaded, sources: Sources): string | undefined {
  const cwd = process.cwd();
  if (
    (trusted && cwd === sources.cwd) ||
    sources.env.PI_CODING_AGENT_SESSION_DIR ||
    !existsSync(join(cwd, ".pi", "settings.json"))
  )
    return undefined;
  const chosen = piSettings?.sessionDir;
  return typeof chosen === "string"
    ? resolve(expandHome(chosen))
    : join(agentDir, "sessions", `--${cwd.replace(/^[/\\]/, "").replace(/[/\\:]/g, "-")}--`);
}

/** pi gives up on a lock that a killed pi left behind, for ten seconds. Taking it once clears it. */
async function clearStaleLocks(agentDir: string): Promise<void> {
  const { settings, trust, auth } = pathsIn(agentDir);
  const locked = [settings, trust, auth].filter((file) => existsSync(`${file}.lock`));
  await Promise.all(locked.map((file) => withLock(file, () => {})));
}

function show(text: string): number {
  console.log(printable(text));
  return 0;
}

/** Returns pi's exit code, unless this process has become pi. */
export async function launch(
  sources: Sources,
  { dryRun, start = become, trusted, greeting }: LaunchOptions = {},
): Promise<number> {
  const { env, piArgs = [] } = sources;
  const isChild = trusted !== undefined;
  const inherited = isChild && !lastOf(piArgs, "--no-approve", "-na") ? [trusted ? "--approve" : "--no-approve"] : [];
  const loaded = await loadConfig({ ...sources, piArgs: [...piArgs, ...inherited] });
  const { config, agentDir, skipped } = loaded;
  const program = piProgram(config.pi.command, process.cwd());
  if (isPiCommand(piArgs))
    return dryRun ? show(commandText([...program, ...piArgs])) : start([...program, ...piArgs], env);

  const leftovers = findLeftovers(loaded, process.cwd());
  const notices = [
    ...(greeting ? [greeting] : []),
    ...loaded.warnings,
    ...(skipped.length > 0 ? [skippedNotice(skipped)] : []),
    ...leftovers.map(
      ({ name, remedy }) =>
        `${name} is still installed. strata-pi replaces it, so it is left out of this run. ${remedy}`,
    ),
  ];
  for (const notice of isChild ? [] : notices) await log("warn", notice);

  const probing = probe(config.strata).catch(async (error: unknown) => {
    const isUnset = error instanceof StrataError && error.kind === "down" && !("strata.baseUrl" in loaded.origins);
    if (!isUnset || dryRun || isChild || !process.stdin.isTTY || !process.stderr.isTTY) throw error;
    await (await import("./first-run.ts")).askForServer(agentDir, config.strata);
    return undefined;
  });
  const extension = extensionFile(agentDir);
  const server = await probing;
  if (!server) return launch(sources, { start });

  const facts: Facts = {
    ...{ sources, loaded, server, program, extension },
    exclusions: await argsWithout(leftovers, loaded, process.cwd()),
    sessionDir: safeSessionDir(loaded, sources),
    notices: process.stdin.isTTY && process.stdout.isTTY ? notices : [],
  };
  const plan = planLaunch(facts);
  if (dryRun) return show(planText(plan, facts));
  for (const warning of await applyWrites(agentDir, plan.writes)) await log("warn", warning);
  await ensureExtension(extension);
  checkWritable(agentDir);
  await clearStaleLocks(agentDir);
  return start(plan.command, { ...env, ...plan.env });
}
