import { Failure } from "../failure.ts";
import { count, oneLine } from "../terminal/text.ts";
import { type Connection, notStrata, StrataError } from "./errors.ts";
import type { ListedModel, Status } from "./wire.ts";

const MAX_MODELS = 200;

export interface ServedModel {
  id: string;
  variant?: string;
  aliases: string[];
  window: number;
  /** An unloaded variant may not state its window. It then gets the loaded one's until it loads. */
  windowAssumed: boolean;
  images: boolean;
  loaded: boolean;
}

export interface Server {
  models: [ServedModel, ...ServedModel[]];
  /** The model that answers a request without a switch. */
  activeId: string;
  engine?: string;
  switches?: { count: number; lastSeconds: number };
}

const size = (value: unknown): number | undefined =>
  Number.isSafeInteger(value) && (value as number) > 0 ? (value as number) : undefined;

export function describeServer(connection: Connection, status: Status, listing: unknown): Server {
  if (!Array.isArray(listing)) throw notStrata(connection, "its /v1/models holds no list");
  const all = (listing as (ListedModel | null)[]).filter(
    (entry): entry is ListedModel => typeof entry?.id === "string",
  );
  const chat = all.filter(
    (entry) => !entry.alias_of && (entry.architecture?.output_modalities?.includes?.("text") ?? true),
  );
  if (chat.length > MAX_MODELS) throw notStrata(connection, `it lists more than the limit of ${MAX_MODELS} models`);
  // A dead engine is not listed, yet the next request restarts it.
  if (chat.length === 0 && typeof status.model === "string") {
    const input_modalities = status.vision?.enabled ? ["image"] : [];
    chat.push({ id: status.model, status: { value: "unloaded" }, architecture: { input_modalities } });
  }

  const [first, ...rest] = chat.flatMap((entry): ServedModel[] => {
    const stated = size(entry.meta?.n_ctx);
    const window = stated ?? size(status.cache_max_tokens);
    if (!window) return [];
    const model: ServedModel = {
      id: oneLine(entry.id),
      ...(entry.meta?.variant && { variant: oneLine(String(entry.meta.variant)) }),
      aliases: all.filter((alias) => alias.alias_of === entry.id).map((alias) => oneLine(alias.id)),
      window,
      windowAssumed: !stated && entry.id !== status.model,
      images: entry.architecture?.input_modalities?.includes?.("image") ?? false,
      loaded: entry.status?.value !== "unloaded" && status.loaded !== false,
    };
    return [model];
  });
  if (!first) {
    const remedy = "Load a model in Strata, or set its --max-context.";
    throw new StrataError(
      "refused",
      `Strata at ${connection.baseUrl} reports no chat model with a context size. ${remedy}`,
    );
  }
  const models: Server["models"] = [first, ...rest];
  const active = models.find((model) => model.loaded) ?? models.find((model) => model.id === status.model) ?? first;
  return {
    models,
    activeId: active.id,
    ...(status.engine && { engine: oneLine(String(status.engine)) }),
    ...(status.models && {
      switches: { count: Number(status.models.switches ?? 0), lastSeconds: Number(status.models.last_switch_s ?? 0) },
    }),
  };
}

export function labelOf(model: ServedModel): string {
  return model.variant ?? model.id;
}

/** By id, variant or alias. */
export function modelNamed({ models }: Server, name: string): ServedModel | undefined {
  return models.find((model) => [model.id, model.variant, ...model.aliases].includes(name.replace(/^strata\//, "")));
}

/** Without a name, the active model. */
export function findModel(server: Server, name: string = server.activeId): ServedModel {
  const found = modelNamed(server, name);
  if (found) return found;
  const known = server.models.map((model) => (model.variant ? `${model.variant} (${model.id})` : model.id)).join(", ");
  const lead = server.switches ? "It has" : "This server has no variants; it serves only";
  throw new Failure(`Strata has no model "${oneLine(name)}". ${lead}: ${known}.`);
}

export function windowText({ window, windowAssumed }: ServedModel): string {
  return windowAssumed ? `${count(window)} (assumed until it loads)` : count(window);
}
