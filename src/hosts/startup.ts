import { findServer } from "../config/discovery.ts";
import { readJson } from "../config/files.ts";
import { type Loaded, loadConfig, type Sources, skippedNotice } from "../config/load.ts";
import { pathsIn } from "../config/paths.ts";
import { writeFile } from "../config/save.ts";
import { messageOf } from "../failure.ts";
import { type Server, storedServer } from "../server/description.ts";
import { checkWindowKnown } from "../server/models.ts";
import type { Startup } from "./runtime.ts";

/** All that a host's start may be held up by a server that nobody has asked for. */
const GLANCE_MS = 250;

/** With its last known models still listed, a server that is down gives an error instead of a switch to another provider. */
export interface ServerMemory {
  read(loaded: Loaded): { baseUrl: string; server: Server } | undefined;
  write(loaded: Loaded, server: Server): void;
}

export const SERVER_FILE: ServerMemory = {
  read({ agentDir }) {
    try {
      const { version, baseUrl, server } = readJson(pathsIn(agentDir).server) ?? {};
      return version === 1 ? { baseUrl: String(baseUrl), server: storedServer(server as Server) } : undefined;
    } catch {
      // It is only a cache, and is written again.
      return undefined;
    }
  },
  write({ agentDir, config }, server) {
    writeFile(pathsIn(agentDir).server, JSON.stringify({ version: 1, baseUrl: config.strata.baseUrl, server }));
  },
};

export interface StartupOptions {
  /** Whether the user has asked for a Strata model. */
  isWanted(loaded: Loaded): boolean;
  memory: ServerMemory;
  explainSkipped?: typeof skippedNotice;
}

/** Reads the config and finds the server, from inside a host. Nothing here may stop that host. */
export async function readStartup(
  sources: Sources,
  { isWanted, memory, explainSkipped = skippedNotice }: StartupOptions,
): Promise<Startup & { settings: Loaded }> {
  const notices: string[] = [];
  const onFailure = ({ message }: Error): void => void notices.push(`strata-pi ignores a config. ${message}`);
  const loaded = await loadConfig({ ...sources, onFailure });
  const { agentDir } = loaded;
  const ours = loaded.skipped.filter((file) => /strata-pi\.config|ratel/.test(file));
  notices.push(...loaded.warnings, ...(ours.length > 0 ? [explainSkipped(ours)] : []));

  const last = memory.read(loaded);
  const found = await findServer(loaded, sources.env, isWanted(loaded) ? undefined : GLANCE_MS).catch(
    (error: Error) => error,
  );
  if (found instanceof Error) {
    const isSame = last?.baseUrl === loaded.config.strata.baseUrl || !("strata.baseUrl" in loaded.origins);
    if (isWanted(loaded) && !(last && isSame)) process.stderr.write(`${found.message}\n`);
    return { settings: loaded, agentDir, server: isSame ? last?.server : undefined, notices };
  }
  const { server } = found;
  try {
    const isKnown =
      last?.baseUrl === found.loaded.config.strata.baseUrl &&
      JSON.stringify(server.models) === JSON.stringify(last.server.models);
    if (!isKnown) memory.write(found.loaded, server);
    checkWindowKnown(server, server.models[0]);
  } catch (error) {
    notices.push(messageOf(error));
  }
  return { settings: found.loaded, agentDir, server, notices };
}
