import { engines, peerDependencies } from "../../package.json";
import type { Loaded } from "../config/load.ts";
import { PI_PACKAGE } from "../hosts/pi/internals.ts";
import { piProgram, withoutShims } from "../launcher/pi.ts";
import { createSandbox } from "../launcher/sandbox.ts";
import { oneLine } from "../terminal/text.ts";
import { type Finding, fail, ok, warn } from "./finding.ts";

const PI_VERSIONS = peerDependencies[PI_PACKAGE];
const PI_NODE = "22.19.0";
const PATIENCE_MS = 30_000;
export const REPAIR = "Install strata-pi again, or remove pi.command to use the bundled pi.";

export function checkBun(): Finding {
  if (Bun.semver.satisfies(Bun.version, engines.bun)) return ok("bun", `Bun ${Bun.version}`);
  return fail("bun", `Bun ${Bun.version} is too old; ${engines.bun} is needed.`, "Install strata-pi again.");
}

function checkVersion(command: string | undefined, which: string): Finding {
  using sandbox = createSandbox();
  const { stdout, stderr } = Bun.spawnSync([...piProgram(command, sandbox.folder), "--version"], {
    cwd: sandbox.folder,
    env: sandbox.env,
    timeout: PATIENCE_MS,
  });
  const version = /^\d+\.\d+\.\d+/m.exec(`${stdout}`)?.[0];
  if (!version)
    return fail(
      "pi",
      `pi (${which}) does not start: ${oneLine(`${stderr}`, 200)}`,
      `pi needs Bun or Node ${PI_NODE}. ${REPAIR}`,
    );
  const name = `pi ${version} (${which})`;
  if (Bun.semver.satisfies(version, PI_VERSIONS)) return ok("pi", name);
  return Bun.semver.satisfies(version, PI_VERSIONS.split(" ")[0] as string)
    ? warn(
        "pi",
        `${name} is newer than the versions that were tested (${PI_VERSIONS}).`,
        "If something fails, upgrade strata-pi, or use the bundled pi.",
      )
    : fail("pi", `${name} is too old; ${PI_VERSIONS} is needed.`, REPAIR);
}

/** The pi that a launch runs. The user's own is named only if it is too new, since it may load us as an extension. */
export function checkPi({ config, piSettings }: Loaded, env: NodeJS.ProcessEnv): Finding[] {
  const { command } = config.pi;
  const isInstalled = !command && JSON.stringify(piSettings?.packages ?? []).includes("strata-pi");
  const own = isInstalled && Bun.which("pi", { PATH: withoutShims(env.PATH) });
  const others = own ? [checkVersion(own, own)].filter(({ status }) => status === "warn") : [];
  return [checkVersion(command, command ?? "bundled"), ...others];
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
