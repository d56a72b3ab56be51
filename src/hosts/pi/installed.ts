import { fileURLToPath } from "node:url";
import { type ExtensionAPI, getAgentDir } from "@earendil-works/pi-coding-agent";
import type { Loaded } from "../../config/load.ts";
import { LAUNCHED, PROVIDER, STARTUP_VARIABLE } from "../runtime.ts";

/** The entry that `pi install` loads. Under a launch it stands back before it has imported anything. */
export default async function installed(pi: ExtensionAPI): Promise<void> {
  if (process.env[STARTUP_VARIABLE] || LAUNCHED in globalThis) return;
  const [{ readStartup, SERVER_FILE }, { applyWrites, wantedBy }, { register }] = await Promise.all([
    import("../startup.ts"),
    import("../../config/mirror.ts"),
    import("./index.ts"),
  ]);
  const piArgs = process.argv.slice(2);
  const sources = { cwd: process.cwd(), env: { ...process.env, PI_CODING_AGENT_DIR: getAgentDir() }, piArgs };
  const named = piArgs.filter((_, index) => /^--(model|provider)$/.test(piArgs[index - 1] ?? ""));
  const isWanted = ({ piSettings }: Loaded): boolean =>
    (named.length > 0 ? named : [piSettings?.defaultProvider]).some((name) => String(name).split("/")[0] === PROVIDER);
  const startup = await readStartup(sources, { isWanted, memory: SERVER_FILE });
  if (startup.server) {
    const writing = applyWrites(startup.agentDir, wantedBy(startup.settings, startup.server));
    startup.notices.push(...(await writing.catch((error: Error) => [error.message])));
  }
  register(pi, startup, fileURLToPath(import.meta.url));
}
