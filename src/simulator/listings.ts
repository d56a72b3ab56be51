import type { Engine } from "./engine.ts";

/** The bodies of the servers' read-only endpoints. */

export function healthOf({ options, context, model, state, active }: Engine): object {
  const { vision = false, apiKey, imageModel = false } = options;
  return {
    status: "ok",
    service: "strata",
    max_context: context,
    model,
    images: vision,
    api_key: Boolean(apiKey),
    image_generation: imageModel,
    loaded: state === "loaded",
    variant: active,
  };
}

export function statusOf({
  options,
  context,
  model,
  state,
  active,
  switches,
  inFlight,
  lastRequestAt,
  lastTimings,
}: Engine): object {
  const variants = Object.entries(options.variants ?? {}).map(([key, { id }]) => [key, id]);
  const last_switch_s = switches > 0 ? (options.loadMs ?? 0) / 1000 : null;
  return {
    service: "strata",
    model,
    loaded: state === "loaded",
    auto_load: true,
    engine: state === "dead" ? null : "0.1.48",
    structured_output: { method: "prompt_and_validate", constrained_decoding: false },
    cache_max_tokens: context,
    context: { native: context, max_positions: context },
    vision: { enabled: options.vision ?? false, available: options.vision ?? false, error: null },
    activity: { in_flight: inFlight, last_request_at: lastRequestAt },
    last_timings: lastTimings,
    machine: { at: Date.now() / 1000, ram: { used_gib: options.parking === false ? 60 : 44, total_gib: 63.2 } },
    ...(active && {
      models: { active, committed: null, variants: Object.fromEntries(variants), switches, last_switch_s },
    }),
  };
}

export function modelsOf({ options, context, model, state, active }: Engine): object {
  const architecture = { input_modalities: options.vision ? ["text", "image"] : ["text"], output_modalities: ["text"] };
  const listed = (id: string, isActive: boolean, meta: object, aliases: string[]): object[] => {
    const entry = {
      id,
      object: "model",
      status: { value: isActive && state === "loaded" ? "loaded" : "unloaded" },
      meta,
      architecture,
    };
    return [
      { ...entry, ...(aliases.length > 0 && { aliases }) },
      ...aliases.map((alias) => ({ ...entry, id: alias, alias_of: id })),
    ];
  };
  const chat = options.variants
    ? Object.entries(options.variants).flatMap(([variant, { id, context: own }]) =>
        listed(id, variant === active, { n_ctx: variant === active ? context : own, variant, default: false }, [
          variant,
        ]),
      )
    : listed(model, true, { n_ctx: context }, options.aliases ?? []);
  const image = {
    id: "z-image",
    object: "model",
    architecture: { input_modalities: ["text"], output_modalities: ["image"] },
  };
  return { object: "list", data: [...(state === "dead" ? [] : chat), ...(options.imageModel ? [image] : [])] };
}

export function metricsOf({ options, context, model, state, inFlight }: Engine): object {
  return {
    live: {
      state: state !== "loaded" ? "unloaded" : inFlight > 0 ? "reading" : "idle",
      queued: Math.max(0, inFlight - 1),
    },
    conversation_cache: { enabled: options.parking ?? true, slots: 4 },
    engine: { model, max_context: context, images: options.vision ?? false, version: "0.1.48" },
    ...(options.fork && { turns: { priority: {} } }),
  };
}

/** The desktop app's list, or llama.cpp's. */
export function plainModelsOf({ options: { flavor, otherModels = [] }, model, context }: Engine): object {
  const data = [model, ...otherModels].map((id) => ({
    id,
    object: "model",
    owned_by: flavor === "llama.cpp" ? "llamacpp" : "strata",
    meta: flavor === "old app" ? {} : { n_ctx: context },
  }));
  return { object: "list", data };
}

export function propsOf({ options, context }: Engine): object {
  return {
    default_generation_settings: { n_ctx: context },
    total_slots: 1,
    modalities: { vision: options.vision ?? false },
  };
}
