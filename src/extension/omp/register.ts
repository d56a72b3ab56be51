import { pathsIn } from "../../config/paths.ts";
import { PROVIDER } from "../run.ts";
import { standaloneRun } from "../standalone.ts";
import { say } from "../voice.ts";
import type { Omp } from "./api.ts";
import { registerCatalog } from "./catalog.ts";
import { registerCompaction } from "./compaction.ts";
import { registerProvider } from "./provider.ts";
import { ompLayers, type Place } from "./settings.ts";

export async function registerInOmp(omp: Omp, place: Place): Promise<void> {
  const agentDir = omp.pi.getAgentDir();
  const { layers, warnings } = ompLayers(omp, place);
  const { run } = await standaloneRun(
    { cwd: place.cwd, env: place.env, host: { agentDir, layers } },
    () => process.argv.some((arg) => arg.startsWith(`${PROVIDER}/`)),
    // OMP trusts every project, which is not enough for a config that can name a server.
    (files) =>
      `Skipped ${files.join(", ")}: this project is not trusted. To trust it, add "${place.cwd}": true to ${pathsIn(agentDir).trust}.`,
  );
  run.notices.push(...warnings);
  omp.on("session_start", (_event, ctx) => {
    for (const notice of run.notices.splice(0)) say(ctx, notice, "warning");
  });
  registerProvider(omp, run);
  registerCompaction(omp, run, place);
  registerCatalog(omp, run);
}
