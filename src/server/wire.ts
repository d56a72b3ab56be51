/** The parts of Strata's and llama.cpp's HTTP APIs that strata-pi sends or reads. */

export const EFFORTS = ["none", "low", "medium", "high"] as const;
export type Effort = (typeof EFFORTS)[number];

/** Strata keeps this many tokens of the window for itself. */
export const RESERVED_TOKENS = 8;

export interface ContentPart {
  type: string;
  text?: string;
}

export interface ChatToolCall {
  id: string;
  type: "function";
  function: { name: string; arguments: string };
}

export interface ChatMessage {
  role: string;
  content?: string | ContentPart[] | null;
  reasoning_content?: string;
  tool_calls?: ChatToolCall[];
  tool_call_id?: string;
}

export interface ChatTool {
  type: "function";
  function: { name: string; description?: string; parameters?: unknown };
}

export interface ChatRequest {
  model: string;
  messages: ChatMessage[];
  tools?: ChatTool[];
  tool_choice?: unknown;
  stream?: boolean;
  max_tokens?: number;
  max_completion_tokens?: number;
  reasoning_effort?: string;
  reasoning_budget_tokens?: number;
  return_progress?: boolean;
  /** llama.cpp's, in place of the two reasoning fields. */
  chat_template_kwargs?: { enable_thinking?: boolean; reasoning_effort?: string };
  thinking_budget_tokens?: number;
  strata_checkpoint?: boolean;
  strata_prefix?: { messages: number };
  strata_session?: string;
  strata_priority?: number;
  strata_yield?: boolean;
  strata_yield_tools?: string[];
  strata_drop?: boolean | string[];
}

export interface PromptProgress {
  total: number;
  cache: number;
  processed: number;
  time_ms: number;
}

/** A stream frame, or a whole reply. */
export interface ChatFrame {
  choices?: { delta?: Partial<ChatMessage>; finish_reason?: string | null }[];
  prompt_progress?: PromptProgress;
  usage?: Usage;
  timings?: Timings;
}

export interface Usage {
  prompt_tokens: number;
  completion_tokens: number;
  prompt_tokens_details?: { cached_tokens: number };
}

export interface Timings {
  prompt_n: number;
  prompt_ms: number;
  predicted_n?: number;
  predicted_per_second: number | null;
}

export interface Health {
  service?: string;
}

export interface Variants {
  active: string | null;
  variants: Record<string, string>;
  switches?: number;
  last_switch_s?: number | null;
}

export interface Status {
  service?: string;
  model?: string;
  loaded?: boolean;
  engine?: string | null;
  cache_max_tokens?: number | null;
  vision?: { enabled?: boolean };
  models?: Variants;
  /** Times are Unix seconds, by the server's clock. */
  started?: number;
  activity?: { in_flight?: number; last_request_at?: number | null };
  machine?: { at?: number; ram?: { used_gib: number; total_gib: number } | null };
  last_timings?: Timings | null;
  /** Only in the answer to a load or an unload. */
  status?: string;
}

export interface ListedModel {
  id: string;
  owned_by?: string;
  alias_of?: string;
  status?: { value?: string };
  meta?: { n_ctx?: number | null; variant?: string };
  architecture?: { input_modalities?: string[]; output_modalities?: string[] };
}

/** llama.cpp's `/props`. */
export interface Props {
  default_generation_settings?: { n_ctx?: number };
  modalities?: { vision?: boolean };
  chat_template_caps?: { reasoning_effort_levels?: string[] };
  build_info?: string;
}

export interface Metrics {
  conversation_cache?: { enabled?: boolean };
  turns?: unknown;
}

export function textOf(content: ChatMessage["content"]): string {
  return typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("");
}

/** A call's arguments, as Strata reads them: anything but a JSON object is one parameter named `arguments`. */
export function argumentsOf({ function: call }: ChatToolCall): Record<string, unknown> {
  try {
    const parsed: unknown = JSON.parse(call.arguments);
    if (parsed && typeof parsed === "object" && !Array.isArray(parsed)) return parsed as Record<string, unknown>;
  } catch {
    // Handled below, with the other shapes.
  }
  return { arguments: call.arguments };
}

/** Whether the model has begun to think or answer. */
export function hasOutput({ choices }: ChatFrame): boolean {
  const delta = choices?.[0]?.delta;
  return Boolean(delta?.content || delta?.reasoning_content || delta?.tool_calls);
}
