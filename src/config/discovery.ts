import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { Failure } from "../failure.ts";
import { probe, saysItIsStrata } from "../server/client.ts";
import type { Server } from "../server/description.ts";
import { StrataError } from "../server/errors.ts";
import { readJson } from "./files.ts";
import type { Loaded } from "./load.ts";
import { merge } from "./merge.ts";

/** Strata's own server, then its desktop app. */
const USUAL_PORTS = "8080,47831";

/** The port that the user chose in the desktop app. Its data folder follows XDG on macOS too. */
function chosenAppPort(env: NodeJS.ProcessEnv): unknown {
  const standard =
    process.platform === "win32"
      ? join(env.LOCALAPPDATA || join(homedir(), "AppData", "Local"), "Strata")
      : join(env.XDG_DATA_HOME || join(homedir(), ".local", "share"), "strata");
  const folder = env.STRATA_COMPONENTS_DIR ? dirname(env.STRATA_COMPONENTS_DIR) : standard;
  try {
    return readJson(join(folder, "shell-prefs.json"))?.port;
  } catch {
    // The app, too, takes its usual port when this file is broken.
    return undefined;
  }
}

function localAddresses(env: NodeJS.ProcessEnv): string[] {
  const [first, ...rest] = (env.STRATA_PI_PORTS || USUAL_PORTS).split(",");
  const ports = [first, chosenAppPort(env), ...rest].map(Number).filter((port) => port > 0 && port < 65_536);
  if (ports.length === 0) throw new Failure(`STRATA_PI_PORTS must be a list of ports, such as ${USUAL_PORTS}.`);
  return [...new Set(ports)].map((port) => `http://127.0.0.1:${port}/v1`);
}

/** The settings, with the address at which the server answered. */
export interface Found {
  loaded: Loaded;
  server: Server;
}

/** Asks without a key first. Only Strata gets the user's key: anything may listen on a usual port. */
async function tryAddress(unset: Loaded, baseUrl: string, timeoutMs: number | undefined): Promise<Found> {
  const layer = { source: "a search of this machine", rank: "flags", values: { "strata.baseUrl": baseUrl } } as const;
  const loaded = { ...unset, ...merge([...unset.layers, layer]) };
  const { apiKey: _, ...keyless } = loaded.config.strata;
  try {
    const server = await probe(keyless, timeoutMs);
    return {
      server,
      loaded: server.can.strataFields ? loaded : { ...loaded, config: { ...loaded.config, strata: keyless } },
    };
  } catch (error) {
    if (!(error instanceof StrataError && error.kind === "key")) throw error;
    if (await saysItIsStrata(baseUrl, timeoutMs))
      return { loaded, server: await probe(loaded.config.strata, timeoutMs) };
    throw new StrataError(
      "key",
      `The server at ${baseUrl} wants an API key, but has not shown that it is Strata, so it got none. If it is yours, name it with --base-url or strata.baseUrl.`,
    );
  }
}

/** Probes the address that is set, or else looks where Strata and its desktop app listen on this machine. */
export async function findServer(loaded: Loaded, env: NodeJS.ProcessEnv, timeoutMs?: number): Promise<Found> {
  if ("strata.baseUrl" in loaded.origins) return { loaded, server: await probe(loaded.config.strata, timeoutMs) };
  const addresses = localAddresses(env);
  const tries = addresses.map((baseUrl) => tryAddress(loaded, baseUrl, timeoutMs).catch((error: Error) => error));
  const outcomes: (Found | Error)[] = [];
  for (const attempt of tries) {
    const outcome = await attempt;
    if (!(outcome instanceof Error) && outcome.server.can.strataFields) return outcome;
    outcomes.push(outcome);
  }
  const kindOf = (outcome: Found | Error): string => (outcome instanceof StrataError ? outcome.kind : "");
  const best =
    outcomes.find((outcome) => !(outcome instanceof Error)) ??
    outcomes.find((outcome) => !/down|foreign/.test(kindOf(outcome)));
  if (best instanceof Error) throw best;
  if (best) return best;
  const strangers = outcomes.flatMap((outcome) => (kindOf(outcome) === "foreign" ? (outcome as Error).message : []));
  throw new StrataError(
    "down",
    [
      `Cannot reach Strata at ${addresses.join(" or ")}.`,
      ...strangers,
      "Start Strata and load a model, or give its address with --base-url, STRATA_BASE_URL or strata.baseUrl.",
    ].join(" "),
  );
}
