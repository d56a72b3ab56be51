import { isTree } from "../config/tree.ts";
import { mentions } from "../context/digest/names.ts";
import { valuesOf } from "../context/messages.ts";
import type { Turn } from "./script.ts";

/** What a model would have to fetch again before a recorded turn, given the prompt that it has. */

const SHORTEST_EDITED_LINE = 12;
const SHORTEST_THREAD_LINE = 30;
const LOOK_UP = { names: 3, chars: 1400 };

export interface Fetch {
  name: string;
  args: object;
  /** Undefined when the real tool answers. */
  result?: string;
}

const linesOf = (text: string, shortest: number): string[] => [
  ...new Set(
    text
      .split("\n")
      .map((line) => line.trim())
      .filter((line) => line.length >= shortest),
  ),
];

/** A call's arguments stand in a prompt as JSON when they are nested. */
const holds = (prompt: string, line: string): boolean =>
  prompt.includes(line) || prompt.includes(JSON.stringify(line).slice(1, -1));

/** The results and written files before a turn, latest first. */
function* sourcesBefore(turns: Turn[], index: number): Generator<string> {
  for (let at = index - 1; at >= 0; at--) {
    const { results, reply } = turns[at] as Turn;
    yield* Object.values(results)
      .map(({ text }) => text)
      .reverse();
    yield* (reply.calls ?? []).flatMap(({ args }) =>
      isTree(args) && typeof args.content === "string" ? args.content : [],
    );
  }
}

export function editsIn({ reply }: Turn): { path: unknown; lines: string[] }[] {
  return (reply.calls ?? []).flatMap(({ args }) => {
    if (!isTree(args)) return [];
    const old = (Array.isArray(args.edits) ? args.edits : [args]).flatMap((edit) =>
      typeof edit?.oldText === "string" ? edit.oldText : [],
    );
    const lines = linesOf(old.join("\n"), SHORTEST_EDITED_LINE);
    return lines.length > 0 ? { path: args.path, lines } : [];
  });
}

/** For each edit of which half or more of the old lines have left the prompt, the latest text that held the most of them. */
export function reReads(turns: Turn[], index: number, prompt: string): Fetch[] {
  return editsIn(turns[index] as Turn).flatMap(({ path, lines }) => {
    const absent = lines.filter((line) => !holds(prompt, line));
    const sources = absent.length > 0 ? [...sourcesBefore(turns, index)] : [];
    const written = absent.length > 0 ? turns.slice(0, index).map(({ reply }) => valuesOf(reply.calls)) : [];
    const gone = absent.filter((line) => [...sources, ...written].some((text) => text.includes(line)));
    if (gone.length === 0 || gone.length < lines.length - absent.length) return [];
    const held = (text: string): number => gone.filter((line) => text.includes(line)).length;
    const result = sources.reduce((best, text) => (held(text) > held(best) ? text : best), "");
    return { name: "read", args: { path }, result: result || lines.join("\n") };
  });
}

export function missingFacts({ facts }: Turn, prompt: string): string[] {
  return facts.filter((fact) => !mentions(prompt, fact));
}

/** For up to three names that the turn uses and the prompt has lost, the text around the latest mention. */
export function lookUps(turns: Turn[], index: number, prompt: string): Fetch[] {
  return missingFacts(turns[index] as Turn, prompt)
    .slice(0, LOOK_UP.names)
    .map((name) => {
      const source = sourcesBefore(turns, index).find((text) => text.includes(name)) ?? name;
      const start = Math.max(0, source.indexOf(name) - LOOK_UP.chars / 2);
      const result = source
        .slice(start, start + LOOK_UP.chars)
        .toWellFormed()
        .padEnd(LOOK_UP.chars, " .");
      return { name: "bash", args: { command: `grep -rn '${name}'` }, result };
    });
}

/** Of the lines of the answer before the current request, and of what the model has said since: how many the prompt holds. */
export function threadIn(turns: Turn[], index: number, prompt: string): { lines: number; kept: number } {
  const start = turns.findLastIndex((turn, at) => at <= index && turn.prompt && turn.steeredBy !== "extension");
  const answer = turns.findLast((turn, at) => at < start && turn.reply.text?.trim());
  const lines = linesOf(
    [answer, ...turns.slice(start, index)].map((turn) => turn?.reply.text ?? "").join("\n"),
    SHORTEST_THREAD_LINE,
  );
  return { lines: lines.length, kept: lines.filter((line) => prompt.includes(line)).length };
}
