import { engines } from "../../package.json";
import type { Loaded } from "../config/load.ts";
import { messageOf } from "../failure.ts";
import { STARTUP_VARIABLE, type Startup } from "../hosts/runtime.ts";
import { ensureExtension, extensionFile } from "../launcher/bundle.ts";
import { piProgram } from "../launcher/pi.ts";
import { Rpc } from "../launcher/rpc.ts";
import { createSandbox } from "../launcher/sandbox.ts";
import { oneLine } from "../terminal/text.ts";
import { type Finding, fail, ok, warn } from "./finding.ts";

const PI_VERSIONS = ">=1.11.0";
const PI_NODE = "22.19.0";
const PATIENCE_MS = 30_000;
const REPAIR = "Install strata-pi again, or remove pi.command to use the bundled pi.";

export function checkBun(): Finding {
  if (Bun.semver.satisfies(Bun.version, engines.bun)) return ok("bun", `Bun ${Bun.version}`);
  return fail("bun", `Bun ${Bun.version} is too old; ${engines.bun} is needed.`, "Run: bun upgrade");
}

export function checkPi({ config }: Loaded): Finding {
  using sandbox = createSandbox();
  const { stdout, stderr } = Bun.spawnSync([...piProgram(config.pi.command, sandbox.folder), "--version"], {
    cwd: sandbox.folder,
    env: sandbox.env,
    timeout: PATIENCE_MS,
  });
  const version = /^\d+\.\d+\.\d+/m.exec(`${stdout}`)?.[0];
  const which = config.pi.command ?? "bundled";
  if (!version)
    return fail(
      "pi",
      `pi (${which}) does not start: ${oneLine(`${stderr}`, 200)}`,
      `pi needs Bun or Node ${PI_NODE}. ${REPAIR}`,
    );
  return Bun.semver.satisfies(version, PI_VERSIONS)
    ? ok("pi", `pi ${version} (${which})`)
    : fail("pi", `pi ${version} (${which}) is too old; ${PI_VERSIONS} is needed.`, REPAIR);
}

/** pi-subagents runs a background child on the `node` of the PATH, whatever pi itself runs on. */
export function checkSubagents({ piSettings }: Loaded, env: NodeJS.ProcessEnv): Finding[] {
  if (!JSON.stringify(piSettings?.packages ?? []).includes("pi-subagents")) return [];
  const node = Bun.which("node", { PATH: env.PATH ?? "" });
  const version = node && `${Bun.spawnSync([node, "--version"], { timeout: PATIENCE_MS }).stdout}`.trim().slice(1);
  if (version && Bun.semver.satisfies(version, `>=${PI_NODE}`))
    return [ok("subagents", `Background subagents run on Node ${version}.`)];
  const detail = `pi-subagents' background children need Node ${PI_NODE}, and the PATH has ${version ? oneLine(version, 20) : "none"}.`;
  return [warn("subagents", detail, "Install a newer Node. Foreground children work without it.")];
}

/** In a throwaway folder and with no server, so that it changes nothing. */
export async function checkExtension({ config, origins }: Loaded): Promise<Finding> {
  using sandbox = createSandbox();
  const file = extensionFile(sandbox.folder);
  await ensureExtension(file);
  const startup: Startup = {
    settings: { config: { ...config, strata: { ...config.strata, warm: false } }, origins },
    agentDir: sandbox.folder,
    notices: [],
  };
  const command = [...piProgram(config.pi.command, sandbox.folder), "--mode", "rpc", "--no-session", "-e", file];
  await using pi = new Rpc(command, {
    cwd: sandbox.folder,
    env: { ...sandbox.env, [STARTUP_VARIABLE]: JSON.stringify(startup) },
  });
  const timer = setTimeout(() => pi.process.kill(), PATIENCE_MS);
  const outcome = await pi
    .commandNames()
    .then((names) => (names.includes("strata") ? undefined : "its commands are missing"), messageOf);
  clearTimeout(timer);
  return outcome
    ? fail("extension", `The generated extension does not load: ${outcome}`, REPAIR)
    : ok("extension", "The generated extension loads in pi.");
}
