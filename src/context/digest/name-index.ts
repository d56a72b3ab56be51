import { callsOf, type Message } from "../messages.ts";
import { isPath, mentions, namesCalledBy, namesIn, namesSaidBy } from "./names.ts";

interface Mention {
  weight: number;
  /** The file that was being read or changed when the name last came up. */
  file?: string;
}

function fileOf(args: Record<string, unknown> | undefined): string | undefined {
  return typeof args?.path === "string" ? [...namesIn(args.path)].find(isPath) : undefined;
}

/**
 * A mention fades with age. It counts double when the assistant or the user typed it rather than a tool, and double
 * for a path, which is harder to find again than an identifier.
 */
function weigh(messages: Message[]): Map<string, Mention> {
  const weights = new Map<string, Mention>();
  const fileByCall = new Map<string | undefined, string | undefined>();
  messages.forEach((message, index) => {
    const calls = callsOf(message);
    for (const call of calls) fileByCall.set(call.id, fileOf(call.arguments));
    const file = fileByCall.get(calls.length === 1 ? calls[0]?.id : (message.toolCallId ?? ""));
    const weight = (message.role === "toolResult" ? 0.5 : 1) / (10 + messages.length - index);
    for (const name of [...namesCalledBy(message), ...namesSaidBy(message)]) {
      const mention = weights.get(name) ?? { weight: 0 };
      mention.weight += isPath(name) ? 2 * weight : weight;
      if (file) mention.file = file;
      weights.set(name, mention);
    }
  });
  return weights;
}

/** The names that `shown` lacks, by weight for their length. Identifiers stand under the file that last held them. */
export function nameIndex(messages: Message[], shown: string, budget: number): string[] {
  const known = namesIn(shown);
  const ranked = [...weigh(messages)].sort(
    ([a, first], [b, second]) => second.weight / b.length - first.weight / a.length,
  );
  const groups = new Map<string, string[]>();
  let left = budget;
  for (const [name, { file }] of ranked) {
    if (left < 12) break;
    const isCommand = name.includes(" ");
    if (known.has(name) || (isCommand && mentions(shown, name))) continue;
    const label = isCommand ? "Commands" : isPath(name) ? "Paths" : file ? `In ${file}` : "Elsewhere";
    const entry = isCommand ? `${name};` : name;
    const cost = entry.length + 1 + (groups.has(label) ? 0 : label.length + 4);
    if (cost > left) continue;
    left -= cost;
    groups.set(label, [...(groups.get(label) ?? []), entry]);
    if (label === `In ${file}` && file) known.add(file);
  }
  return [...groups].map(([label, names]) => `- ${label}: ${names.join(" ")}`).sort();
}
