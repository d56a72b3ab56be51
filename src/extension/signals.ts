import type { EventEmitter } from "node:events";
import type { Context } from "@earendil-works/pi-ai";
import type { ChatFrame, ChatRequest } from "../server/wire.ts";

/**
 * `main` is a turn of the agent loop. `warm` and `continuation` are ours, and extend the conversation. `summary` is
 * pi's own summary request, and `side` is another extension's call.
 */
export type RequestKind = "main" | "warm" | "continuation" | "summary" | "side";

/** How the `model` route's request starts, by which a replay tells it from a turn. */
export const CONTINUATION_OPENING = "Stop the work for a moment.";

export interface Exchange {
  kind: RequestKind;
  request: ChatRequest;
  context: Context;
  /** Estimated. */
  promptTokens: number;
}

/** All that the features know of each other. */
export type Signals = EventEmitter<{
  sent: [Exchange];
  frame: [Exchange, ChatFrame];
  ended: [Exchange];
  /** The server has loaded the selected model. */
  ready: [];
  compacted: [];
  /** pi's tools have changed. */
  retooled: [];
}>;
