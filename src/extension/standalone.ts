import { findServer } from "../config/discovery.ts";
import { readJson } from "../config/files.ts";
import { type Loaded, loadConfig, type Sources, skippedNotice } from "../config/load.ts";
import { pathsIn } from "../config/paths.ts";
import { writeFile } from "../config/save.ts";
import { messageOf } from "../failure.ts";
import { type Server, storedServer } from "../server/description.ts";
import type { Run } from "./run.ts";

/** All that a host's start may be held up by a server that nobody has asked for. */
const GLANCE_MS = 250;

/** Without a launcher, the extension reads the config and finds the server itself. Nothing here may stop its host. */
export async function standaloneRun(
  sources: Sources,
  isWanted: (loaded: Loaded) => boolean,
  explainSkipped = skippedNotice,
): Promise<{ run: Run; loaded: Loaded }> {
  const notices: string[] = [];
  const loaded = await loadConfig({
    ...sources,
    onFailure: ({ message }) => notices.push(`strata-pi ignores a config. ${message}`),
  });
  const { agentDir } = loaded;
  let { config, origins } = loaded;
  const ours = loaded.skipped.filter((file) => /strata-pi\.config|ratel/.test(file));
  notices.push(...loaded.warnings, ...(ours.length > 0 ? [explainSkipped(ours)] : []));

  // With its last known models still listed, a server that is down gives an error instead of a switch to another provider.
  const file = pathsIn(agentDir).server;
  let known: Server | undefined;
  try {
    const { version, baseUrl, server } = readJson(file) ?? {};
    if (version === 1 && baseUrl === config.strata.baseUrl) known = storedServer(server as Server);
  } catch {
    // It is only a cache, and is written again below.
  }
  const server = await findServer(loaded, sources.env, isWanted(loaded) ? undefined : GLANCE_MS).then(
    (found) => {
      ({ config, origins } = found.loaded);
      return found.server;
    },
    (error: unknown) => {
      if (isWanted(loaded) && !known) process.stderr.write(`${messageOf(error)}\n`);
      return known;
    },
  );
  if (server && JSON.stringify(server.models) !== JSON.stringify(known?.models)) {
    try {
      writeFile(file, JSON.stringify({ version: 1, baseUrl: config.strata.baseUrl, server }));
    } catch (error) {
      notices.push(messageOf(error));
    }
  }
  return { run: { config, origins, agentDir, server, notices }, loaded };
}
