import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { readJson } from "../config/files.ts";
import { type Loaded, skippedNotice } from "../config/load.ts";
import { configFilesIn, configLookalikesIn } from "../config/own-files.ts";
import { pathsIn } from "../config/paths.ts";
import { checkWritable } from "../config/save.ts";
import { valueAt } from "../config/tree.ts";
import { answerRoom } from "../context/budget.ts";
import { PI_DEFAULTS } from "../hosts/pi/internals.ts";
import { findLeftovers } from "../launcher/leftovers.ts";
import { isLoopback } from "../server/address.ts";
import { count } from "../terminal/text.ts";
import { type Finding, fail, failWith, ok, warn } from "./finding.ts";

export function checkLayers({ layers, warnings }: Loaded): Finding[] {
  const sources = ["defaults", ...new Set(layers.map(({ source }) => source))];
  return [
    ok("config", `Layers, lowest first: ${sources.join(", ")}`),
    ...warnings.map((warning) => failWith("config", warning)),
  ];
}

export function checkUnread({ agentDir, layers }: Loaded, cwd: string): Finding[] {
  const known = [...configFilesIn(agentDir), ...configFilesIn(cwd), ...layers.map(({ source }) => source)];
  const folders = new Set([agentDir, dirname(agentDir), cwd, join(cwd, ".pi")]);
  const remedy = `Name it strata-pi.config.json (or .ts, .yaml, .toml), in ${agentDir} or in the project's own folder.`;
  return [...folders]
    .flatMap(configLookalikesIn)
    .filter((file) => !known.includes(file))
    .map((file) => warn("config", `${file} is not read.`, remedy));
}

export function checkFolder({ agentDir }: Loaded): Finding {
  if (!existsSync(agentDir)) return ok("folder", `The first launch creates ${agentDir}.`);
  checkWritable(agentDir);
  return ok("folder", `${agentDir} is writable.`);
}

export function checkTrust({ trusted, skipped }: Loaded): Finding {
  if (skipped.length > 0) return { ...failWith("trust", skippedNotice(skipped)), status: "warn" };
  return ok("trust", trusted ? "This project is trusted." : "This project has no settings that need trust.");
}

export function checkRoute({ config: { compaction }, origins }: Loaded): Finding {
  const { enabled, route, relace } = compaction;
  if (!enabled) return warn("compaction", "It is disabled, so pi compacts by itself.", "Use /compaction enable in pi.");
  if (route !== "relace") return ok("compaction", `Route ${route}. Nothing is sent to Relace.`);
  const chosen = `Route relace, chosen in ${origins["compaction.route"]?.source}`;
  if (relace.apiKey) return ok("compaction", `${chosen}. History is uploaded to ${relace.endpoint}.`);
  return fail(
    "compaction",
    `${chosen}, has no key for ${relace.endpoint}.`,
    'Set RELACE_API_KEY, or set compaction.route to "local".',
  );
}

/** A proxy's address is not shown: it can hold a password. */
export function checkProxy({ config }: Loaded, env: NodeJS.ProcessEnv): Finding {
  const { protocol, hostname } = new URL(config.strata.baseUrl);
  const name = `${protocol.slice(0, -1)}_proxy`;
  const variable = [name, name.toUpperCase()].find((spelling) => env[spelling]);
  if (!variable) return ok("proxy", "No proxy is set for the server's address.");
  const exempt = (env.no_proxy ?? env.NO_PROXY ?? "").split(/[\s,]+/).map((host) => host.replace(/^\*?\.|:\d+$/g, ""));
  const isDirect =
    isLoopback(config.strata.baseUrl) ||
    exempt.some((host) => host === "*" || hostname === host || hostname.endsWith(`.${host}`));
  if (isDirect) return ok("proxy", `${variable} is set, but Strata is reached directly.`);
  return warn(
    "proxy",
    `Requests to Strata go through ${variable}.`,
    `Add ${hostname} to NO_PROXY, unless the proxy is the way there.`,
  );
}

export function checkModelsFile({ agentDir }: Loaded): Finding[] {
  const file = pathsIn(agentDir).models;
  if (!valueAt(readJson(file), ["providers", "strata"])) return [];
  return [
    fail(
      "leftovers",
      `${file} has a strata provider, which hides the server's real models in pi. A launch works around it.`,
      "Remove providers.strata from that file.",
    ),
  ];
}

export function checkReserve({ agentDir, piSettings }: Loaded, window: number | undefined): Finding[] {
  const reserve = Number(valueAt(piSettings, ["compaction", "reserveTokens"]) ?? 0);
  if (
    reserve <=
    (window ? Math.max(answerRoom(window), Math.min(PI_DEFAULTS.reserveTokens, window / 4)) : PI_DEFAULTS.reserveTokens)
  )
    return [];
  const detail = `compaction.reserveTokens is ${count(reserve)} for every model, which makes pi compact early. A launch overrides it for Strata's.`;
  return [fail("leftovers", detail, `Remove compaction.reserveTokens from ${pathsIn(agentDir).settings}.`)];
}

export function checkOldExtensions(loaded: Loaded, cwd: string): Finding[] {
  return findLeftovers(loaded, cwd).map(({ name, remedy }) =>
    fail("leftovers", `${name} is still installed, and strata-pi replaces it. A launch leaves it out.`, remedy),
  );
}
