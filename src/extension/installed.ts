import { type ExtensionAPI, getAgentDir } from "@earendil-works/pi-coding-agent";
import { LAUNCHED, PROVIDER, RUN_VARIABLE } from "./run.ts";

/** The entry that `pi install` loads. Under a launch it stands back before it has imported anything. */
export default async function installed(pi: ExtensionAPI): Promise<void> {
  if (process.env[RUN_VARIABLE] || LAUNCHED in globalThis) return;
  const [{ standaloneRun }, { applyWrites, wantedBy }, { register }] = await Promise.all([
    import("./standalone.ts"),
    import("../config/mirror.ts"),
    import("./index.ts"),
  ]);
  const piArgs = process.argv.slice(2);
  const sources = { cwd: process.cwd(), env: { ...process.env, PI_CODING_AGENT_DIR: getAgentDir() }, piArgs };
  const named = piArgs.filter((_, index) => /^--(model|provider)$/.test(piArgs[index - 1] ?? ""));
  const { run, loaded } = await standaloneRun(sources, ({ piSettings }) =>
    (named.length > 0 ? named : [piSettings?.defaultProvider]).some((name) => String(name).split("/")[0] === PROVIDER),
  );
  if (run.server)
    run.notices.push(
      ...(await applyWrites(run.agentDir, wantedBy(loaded, run.server)).catch((error: Error) => [error.message])),
    );
  register(pi, run);
}
