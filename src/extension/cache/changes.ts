import type { ChatRequest } from "../../server/wire.ts";

const same = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);

/** `none` and `medium` put no sentence at the top of the prompt, so a switch between them is free. */
export function effortsShareCache(a: string | undefined, b: string | undefined): boolean {
  return a === b || [a, b].every((effort) => effort === "none" || effort === "medium");
}

function toolChange(before: ChatRequest, after: ChatRequest): string {
  const [old, now] = [before, after].map(({ tools = [] }) => new Set(tools.map((tool) => tool.function.name))) as [
    Set<string>,
    Set<string>,
  ];
  const changes = [
    ...[...now.difference(old)].map((name) => `+${name}`),
    ...[...old.difference(now)].map((name) => `-${name}`),
  ];
  return changes.length > 0
    ? `the tool list changed (${changes.slice(0, 5).join(", ")})`
    : "a tool's description changed";
}

/** The first thing that keeps `after` from extending `before`. Undefined when it only appends. */
export function firstChange(before: ChatRequest, after: ChatRequest): string | undefined {
  if (before.model !== after.model) return `the model changed to ${after.model}`;
  if (!effortsShareCache(before.reasoning_effort, after.reasoning_effort)) {
    return `the thinking effort changed from ${before.reasoning_effort} to ${after.reasoning_effort}`;
  }
  if (!same(before.tools, after.tools)) return toolChange(before, after);
  const index = before.messages.findIndex((message, at) => !same(message, after.messages[at]));
  if (index < 0) return undefined;
  const role = before.messages[index]?.role;
  return role === "system" ? "the system prompt changed" : `message ${index} (${role}) was changed or removed`;
}
