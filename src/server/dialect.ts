import type { Abilities } from "./description.ts";
import type { ChatRequest } from "./wire.ts";

/** The template's own name for one of Strata's efforts. Qwen3.8 calls its highest `xhigh`. */
function templateEffort(effort: string | undefined, efforts: string[] = []): string | undefined {
  return (effort === "high" ? ["high", "xhigh"] : [effort]).find((name) => name && efforts.includes(name));
}

/** A request, which is always built in Strata's terms, as this server takes it. */
export function inDialect(request: ChatRequest, { strataFields, efforts }: Abilities): ChatRequest {
  if (strataFields) return request;
  const { reasoning_effort: effort, reasoning_budget_tokens: budget, ...rest } = request;
  const level = templateEffort(effort, efforts);
  return {
    ...(Object.fromEntries(Object.entries(rest).filter(([key]) => !key.startsWith("strata_"))) as typeof rest),
    chat_template_kwargs: {
      enable_thinking: effort !== "none",
      ...(level && { reasoning_effort: level }),
      ...request.chat_template_kwargs,
    },
    ...(budget && { thinking_budget_tokens: budget }),
  };
}

/** An effort is a sentence at the top of the prompt. `none` and `medium` have none, so a switch between them is free. */
export function effortsShareCache(a: string | undefined, b: string | undefined, can: Abilities): boolean {
  const sentence = (effort: string | undefined): string | undefined => {
    if (effort === "none" || effort === "medium") return undefined;
    return can.strataFields ? effort : templateEffort(effort, can.efforts);
  };
  return sentence(a) === sentence(b);
}
