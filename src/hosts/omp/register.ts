import { pathsIn } from "../../config/paths.ts";
import { notify } from "../notify.ts";
import { PROVIDER, Runtime } from "../runtime.ts";
import { ServerSession } from "../server-session.ts";
import { readStartup, SERVER_FILE } from "../startup.ts";
import type { Omp } from "./api.ts";
import { registerCatalog } from "./catalog.ts";
import { registerCompaction } from "./compaction.ts";
import { registerProvider } from "./provider.ts";
import { ompLayers, type Place } from "./settings.ts";

export async function registerInOmp(omp: Omp, place: Place): Promise<void> {
  const agentDir = omp.pi.getAgentDir();
  const { layers, warnings } = ompLayers(omp, place);
  const startup = await readStartup(
    { cwd: place.cwd, env: place.env, host: { agentDir, layers } },
    {
      memory: SERVER_FILE,
      isWanted: () => process.argv.some((arg) => arg.startsWith(`${PROVIDER}/`)),
      // OMP trusts every project, which is not enough for a config that can name a server.
      explainSkipped: (files) =>
        `Skipped ${files.join(", ")}: this project is not trusted. To trust it, add "${place.cwd}": true to ${pathsIn(agentDir).trust}.`,
    },
  );
  startup.notices.push(...warnings);
  omp.on("session_start", (_event, ctx) => {
    for (const notice of startup.notices.splice(0)) notify(ctx, notice, "warning");
  });
  const runtime = new Runtime(startup);
  const server = new ServerSession(runtime, startup.server);
  registerProvider(omp, server);
  registerCompaction(omp, server, place);
  registerCatalog(omp, runtime);
}
