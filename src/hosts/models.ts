import type { Model } from "@earendil-works/pi-ai";
import type { Config } from "../config/schema.ts";
import { maxTokensFor } from "../context/request.ts";
import type { ServedModel } from "../server/models.ts";
import { PROVIDER } from "./runtime.ts";

/** Also laid over each request's model, because a `strata` entry in pi's models.json would replace it. */
export const WIRE_FORMAT = {
  api: "openai-completions",
  reasoning: true,
  thinkingLevelMap: { xhigh: "xhigh" },
  compat: {
    supportsStore: false,
    supportsDeveloperRole: false,
    supportsReasoningEffort: false,
    supportsStrictMode: false,
    maxTokensField: "max_completion_tokens",
  },
} as const;

export function toPiModel(model: ServedModel, config: Config["strata"]): Model<"openai-completions"> {
  return {
    ...WIRE_FORMAT,
    id: model.id,
    name: `${model.id} (Strata${model.variant ? `, ${model.variant}` : ""})`,
    provider: PROVIDER,
    baseUrl: config.baseUrl,
    input: model.images ? ["text", "image"] : ["text"],
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
    contextWindow: model.window,
    maxTokens: maxTokensFor(config, model.window),
  };
}
