import * as v from "valibot";
import { DEFAULT_BASE_URL, isSameServer } from "../server/address.ts";
import { type Config, ConfigSchema, RELACE_ENDPOINT } from "./schema.ts";
import { checkTarget } from "./sizes.ts";
import { setAt, type Tree } from "./tree.ts";

/** Lowest first. `saved` is the files of the three replaced extensions, where commands inside pi also save. */
export type Rank = "saved" | "user" | "project" | "file" | "environment" | "flags";

export interface Layer {
  source: string;
  rank: Rank;
  fromProject?: boolean;
  values: Record<string, unknown>;
  /** The address that this layer's key was entered for. */
  keyFor?: string | undefined;
}

export type Origin = Pick<Layer, "source" | "rank" | "fromProject">;

export interface Settings {
  config: Config;
  /** Where each value came from, by dotted key. A default has no entry. */
  origins: Record<string, Origin>;
}

const KEYS = [
  { key: "strata.apiKey", address: "strata.baseUrl", fallback: DEFAULT_BASE_URL },
  { key: "compaction.relace.apiKey", address: "compaction.relace.endpoint", fallback: RELACE_ENDPOINT },
];

/** The server that a layer's key was set for. A project's address never attracts a key that the project did not set. */
function homeOfKey(layers: Layer[], layer: Layer, address: string): string | undefined {
  const addressIn = (some: Layer[]): string | undefined =>
    some.findLast((other) => other.values[address] && (layer.fromProject || !other.fromProject))?.values[
      address
    ] as string;
  const upToOwn = layers.slice(0, layers.indexOf(layer) + 1);
  return layer.keyFor ?? (layer.rank === "environment" ? undefined : addressIn(upToOwn)) ?? addressIn(layers);
}

/** Later layers win, key by key. Lists are replaced, not joined. */
export function merge(layers: Layer[]): Settings {
  const winners = new Map(layers.flatMap((layer) => Object.keys(layer.values).map((key) => [key, layer] as const)));
  for (const { key, address, fallback } of KEYS) {
    const server = (winners.get(address)?.values[address] as string | undefined) ?? fallback;
    const owner = layers.findLast(
      (layer) => layer.values[key] && isSameServer(homeOfKey(layers, layer, address) ?? fallback, server),
    );
    if (owner) winners.set(key, owner);
    else winners.delete(key);
  }

  const tree: Tree = {};
  const origins: Settings["origins"] = {};
  for (const [key, { source, rank, fromProject, values }] of winners) {
    setAt(tree, key.split("."), values[key]);
    origins[key] = { source, rank, ...(fromProject && { fromProject }) };
  }
  const settings = { config: v.parse(ConfigSchema, tree), origins };
  checkTarget(settings);
  return settings;
}
