import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { type Found, findServer } from "../config/discovery.ts";
import { type Loaded, loadConfig, type Sources, skippedNotice } from "../config/load.ts";
import { applyWrites } from "../config/mirror.ts";
import { expandHome, pathsIn } from "../config/paths.ts";
import { checkWritable, withLock } from "../config/save.ts";
import { lastOf } from "../config/trust.ts";
import { sessionFolderOf } from "../hosts/pi/internals.ts";
import { StrataError } from "../server/errors.ts";
import { checkWindowKnown, findModel } from "../server/models.ts";
import { log } from "../terminal/log.ts";
import { printable } from "../terminal/text.ts";
import { ensureExtension, extensionFile } from "./bundle.ts";
import { commandText, planText, shellText } from "./dry-run.ts";
import { become } from "./exec.ts";
import { argsWithout, findLeftovers } from "./leftovers.ts";
import { pathVariableOf, piProgram, STRATA_PI } from "./pi.ts";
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
  return typeof chosen === "string" ? resolve(expandHome(chosen)) : sessionFolderOf(agentDir, cwd);
}

/** pi gives up on these two locks at once, even when a killed pi left them. It waits for auth.json's by itself. */
async function awaitLocks(agentDir: string): Promise<void> {
  const { settings, trust } = pathsIn(agentDir);
  const locked = [settings, trust].filter((file) => existsSync(`${file}.lock`));
  await Promise.all(locked.map((file) => withLock(file, () => {})));
}

/** npx's folder is on the PATH only for the one run. */
function ownCommandOf({ env, flags = {} }: Sources): string {
  const found = Bun.which("strata-pi", { PATH: env[pathVariableOf(env)] ?? "" });
  const program = found && !found.includes("node_modules") ? ["strata-pi"] : ["node", ...STRATA_PI.slice(1)];
  const options = Object.entries({ "--base-url": flags.baseUrl, "--config": flags.config }).filter(
    ([, value]) => value,
  );
  return shellText([...program, ...(options.flat() as string[])]);
}

/** Undefined when the user has just answered a question, so that the config must be read again. */
async function findServerAndAsk(loaded: Loaded, env: NodeJS.ProcessEnv, canAsk: boolean): Promise<Found | undefined> {
  try {
    const found = await findServer(loaded, env);
    checkWindowKnown(found.server, findModel(found.server, loaded.config.strata.model));
    return found;
  } catch (error) {
    const kind = canAsk && error instanceof StrataError ? error.kind : undefined;
    if (kind === "window") await (await import("./first-run.ts")).askForWindow(loaded.agentDir);
    else if (kind === "down" && !("strata.baseUrl" in loaded.origins))
      await (await import("./first-run.ts")).askForServer(loaded.agentDir);
    else throw error;
    return undefined;
  }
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
  const unplaced = await loadConfig({ ...sources, piArgs: [...piArgs, ...inherited], isLaunch: true });
  const { config, agentDir, skipped } = unplaced;
  const program = piProgram(config.pi.command, process.cwd());
  if (isPiCommand(piArgs))
    return dryRun ? show(commandText([...program, ...piArgs])) : start([...program, ...piArgs], env);

  const leftovers = findLeftovers(unplaced, process.cwd());
  const notices = [
    ...(greeting ? [greeting] : []),
    ...unplaced.warnings,
    ...(skipped.length > 0 ? [skippedNotice(skipped)] : []),
    ...leftovers.map(
      ({ name, remedy }) =>
        `${name} is still installed. strata-pi replaces it, so it is left out of this run. ${remedy}`,
    ),
  ];
  for (const notice of isChild ? [] : notices) await log("warn", notice);

  const canAsk = !dryRun && !isChild && process.stdin.isTTY && process.stderr.isTTY;
  const finding = findServerAndAsk(unplaced, env, canAsk);
  const extension = extensionFile(agentDir);
  const found = await finding;
  if (!found) return launch(sources, { start });
  const { loaded, server } = found;

  const facts: Facts = {
    ...{ sources, loaded, server, program, extension },
    ownCommand: ownCommandOf(sources),
    exclusions: await argsWithout(leftovers, loaded, process.cwd()),
    sessionDir: safeSessionDir(loaded, sources),
    notices: process.stdin.isTTY && process.stdout.isTTY ? notices : [],
  };
  const plan = planLaunch(facts);
  if (dryRun) return show(planText(plan, facts));
  for (const warning of await applyWrites(agentDir, plan.writes)) await log("warn", warning);
  await ensureExtension(extension);
  checkWritable(agentDir);
  await awaitLocks(agentDir);
  return start(plan.command, { ...env, ...plan.env });
}
