import type { Engine } from "./engine.ts";

/** The bodies of Strata's read-only endpoints. */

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

export function statusOf({ options, context, model, state, active, switches, inFlight }: Engine): object {
  const variants = Object.entries(options.variants ?? {}).map(([key, { id }]) => [key, id]);
  const last_switch_s = switches > 0 ? (options.loadMs ?? 0) / 1000 : null;
  return {
    service: "strata",
    model,
    loaded: state === "loaded",
    auto_load: true,
    engine: state === "dead" ? null : "0.1.48",
    structured_output: {
      method: options.fork ? "prompt_and_validate" : "grammar",
      constrained_decoding: !options.fork,
    },
    cache_max_tokens: context,
    context: { native: context, max_positions: context },
    vision: { enabled: options.vision ?? false, available: options.vision ?? false, error: null },
    activity: { in_flight: inFlight, last_request_at: null },
    last_timings: null,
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
