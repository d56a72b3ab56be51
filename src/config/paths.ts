import { homedir } from "node:os";
import { isAbsolute, join, relative, resolve, sep } from "node:path";

export function expandHome(path: string): string {
  return path.replace(/^~(?=$|[/\\])/, () => homedir());
}

/** By the system's rules: Windows ignores case, and takes either slash. */
export function isWithin(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return !isAbsolute(way) && way.split(sep)[0] !== "..";
}

/** The same folder as pi's `getAgentDir`, whose import would cost the launcher its whole time allowance. */
export function agentDirOf(env: NodeJS.ProcessEnv): string {
  return resolve(expandHome(env.PI_CODING_AGENT_DIR || "~/.pi/agent"));
}

export function pathsIn(
  agentDir: string,
): Record<"settings" | "strata" | "auth" | "models" | "trust" | "own" | "record" | "server", string> {
  return {
    settings: join(agentDir, "settings.json"),
    strata: join(agentDir, "strata.json"),
    auth: join(agentDir, "auth.json"),
    models: join(agentDir, "models.json"),
    trust: join(agentDir, "trust.json"),
    own: join(agentDir, "strata-pi"),
    record: join(agentDir, "strata-pi", "written.json"),
    server: join(agentDir, "strata-pi", "server.json"),
  };
}
