import { Failure } from "../failure.ts";
import { count, oneLine } from "../terminal/text.ts";
import type { Server } from "./description.ts";
import { StrataError } from "./errors.ts";
import type { ListedModel, Props, Status } from "./wire.ts";

export interface ServedModel {
  id: string;
  variant?: string;
  aliases: string[];
  /** 0 when neither the server nor the config states it. */
  window: number;
  /** An unloaded variant may not state its window. It then gets the loaded one's until it loads. */
  windowAssumed: boolean;
  images: boolean;
  loaded: boolean;
}

const size = (value: unknown): number | undefined =>
  Number.isSafeInteger(value) && (value as number) > 0 ? (value as number) : undefined;

/** The chat models of a listing. `window` is the config's, for a server that states none. */
export function modelsIn(
  all: ListedModel[],
  { status, props, window }: { status: Status | undefined; props: Props | undefined; window: number | undefined },
): ServedModel[] {
  const chat = all.filter(
    (entry) => !entry.alias_of && (entry.architecture?.output_modalities?.includes?.("text") ?? true),
  );
  // A dead engine is not listed, yet the next request restarts it.
  if (chat.length === 0 && typeof status?.model === "string") {
    const input_modalities = status.vision?.enabled ? ["image"] : [];
    chat.push({ id: status.model, status: { value: "unloaded" }, architecture: { input_modalities } });
  }
  return chat.map((entry) => {
    // llama.cpp may share its context out among slots, and a conversation gets one slot's.
    const stated = size(props?.default_generation_settings?.n_ctx) ?? size(entry.meta?.n_ctx);
    const loadedWindow = size(status?.cache_max_tokens);
    return {
      id: oneLine(entry.id),
      ...(entry.meta?.variant && { variant: oneLine(String(entry.meta.variant)) }),
      aliases: all.filter((alias) => alias.alias_of === entry.id).map((alias) => oneLine(alias.id)),
      window: stated ?? loadedWindow ?? window ?? 0,
      windowAssumed: !stated && Boolean(loadedWindow) && entry.id !== status?.model,
      images: Boolean(props?.modalities?.vision || entry.architecture?.input_modalities?.includes?.("image")),
      loaded: entry.status?.value !== "unloaded" && status?.loaded !== false,
    };
  });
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
  const lead = server.can.variants ? "It has" : "This server has no variants; it serves only";
  throw new Failure(`${server.product} has no model "${oneLine(name)}". ${lead}: ${known}.`);
}

/** A guessed window would mistime every compaction, so there is none. */
export function checkWindowKnown({ product }: Server, { id, window }: ServedModel): void {
  if (window > 0) return;
  throw new StrataError(
    "window",
    `${product} does not say how large the window of ${id} is. Set strata.contextWindow in your config to the context size that the model was loaded with.`,
  );
}

export function windowText({ window, windowAssumed }: ServedModel): string {
  if (window === 0) return "not stated";
  return windowAssumed ? `${count(window)} (assumed until it loads)` : count(window);
}
