import { blocksOf, type Message } from "../messages.ts";
import type { Pen } from "./layout.ts";
import { isPath, mentions, namesCalledBy, namesIn } from "./names.ts";

const used = new WeakMap<Message, Set<string>>();

/** The names that the model or the user wrote. What only a tool printed is seldom needed before it is printed again. */
function namesUsedBy(message: Message): Set<string> {
  const names = used.get(message) ?? namesCalledBy(message);
  if (!used.has(message) && /^(?:user|assistant)$/.test(message.role))
    for (const block of blocksOf(message)) namesIn((block.text ?? block.thinking ?? "").slice(0, 6000), names);
  used.set(message, names);
  return names;
}

/** Paths come up again more often than identifiers, and a session has few commands, which it keeps using. */
const worthOf = (name: string): number => (name.includes(" ") ? 8 : isPath(name) ? 2 : 1);

/** The names that `shown` lacks, by how often and how lately they were used, for their length. */
export function nameIndex(messages: Message[], shown: string, tokens: number, { size }: Pen): string[] {
  const weights = new Map<string, number>();
  for (const [index, message] of messages.entries()) {
    for (const name of namesUsedBy(message))
      weights.set(name, (weights.get(name) ?? 0) + worthOf(name) / (20 + messages.length - index) / (name.length + 8));
  }
  const known = namesIn(shown);
  const groups: Record<string, string[]> = { Paths: [], Names: [], Commands: [] };
  let left = tokens - 12;
  for (const [name] of [...weights].sort(([, a], [, b]) => b - a)) {
    if (left < 3) break;
    const isCommand = name.includes(" ");
    const entry = isCommand ? `${name};` : name;
    if (known.has(name) || size(entry) > left || (isCommand && mentions(shown, name))) continue;
    left -= size(entry);
    groups[isCommand ? "Commands" : isPath(name) ? "Paths" : "Names"]?.push(entry);
  }
  return Object.entries(groups).flatMap(([label, names]) => (names.length > 0 ? `- ${label}: ${names.join(" ")}` : []));
}
