import { printable } from "../../terminal/text.ts";

/** How the digest sizes and marks text. Each voice has its own mark, so that none can pass for another. */

export interface Pen {
  /** In tokens. */
  size(text: string): number;
  /** How to get a message back, in brackets after a space. Empty when the model has no tool for that. */
  pointer(id: string, lead?: string): string;
}

/** The host wraps a summary in this tag, and a chat template reads these marks. */
export function defuse(text: string): string {
  return printable(text).replace(/<(?=\/?summary>|\|im_(?:start|end)\|>)/g, "‹");
}

export function section(title: string, lines: string[]): string {
  return lines.length > 0 ? `\n\n## ${title}\n${lines.join("\n").trimEnd()}` : "";
}

/** The user's words. */
export const quoted = (text: string): string => text.trim().replace(/^/gm, "> ");

/** The model's own words. */
export const indented = (text: string): string =>
  text
    .trim()
    .replace(/\n\s*\n/g, "\n")
    .replace(/^/gm, "  ");

/** A file's text, exactly, in a fence that it cannot close. */
export function fenced(text: string): string {
  const longest = (text.match(/`{3,}/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}\n${text.replace(/\n$/, "")}\n${fence}`;
}

/** Takes lines in order while they fit, skipping any that is too long for what is left. */
export function fit(lines: Iterable<string>, tokens: number, { size }: Pen): string[] {
  const taken: string[] = [];
  let left = tokens;
  let skipped = 0;
  for (const line of lines) {
    const cost = size(line) + 1;
    if (cost <= left) {
      taken.push(line);
      left -= cost;
    } else if (++skipped > 3) break;
  }
  return taken;
}

const HEADING_OR_NUMBER = /^\s{0,3}(?:#{1,6} |\*\*[^*]|[*_]{0,2}\(?[A-Z]?\d{1,3}[.):] )/;
const BULLET = /^\s*(?:[-*•+] |\|)/;

/** A text in `tokens`. Every heading and numbered item keeps its start; whole lines then fill the rest, items first. */
export function outline(text: string, tokens: number, { size }: Pen): string {
  if (size(indented(text)) <= tokens) return text;
  const lines = text.split("\n").filter((line) => line.trim());
  const rankOf = (line: string, at: number): number => {
    if (HEADING_OR_NUMBER.test(line) || at === 0 || at === lines.length - 1) return 0;
    return BULLET.test(line) ? 1 : 2;
  };
  const ranked = lines.map((line, at) => ({ line, at, rank: rankOf(line, at) })).sort((a, b) => a.rank - b.rank);
  const starts = ranked.filter(({ rank }) => rank === 0);
  const start = (line: string, chars: number): string =>
    line.length > chars ? `${line.slice(0, chars).toWellFormed()}…` : line;
  const cost = (line: string): number => size(line) + 3;
  const chars =
    [240, 160, 100, 60, 40].find(
      (most) => starts.reduce((sum, { line }) => sum + cost(start(line, most)), 0) <= tokens,
    ) ?? 28;

  const shown = new Map<number, string>();
  let left = tokens;
  const show = (at: number, line: string): void => {
    const more = cost(line) - (shown.has(at) ? cost(shown.get(at) as string) : 0);
    if (more > left) return;
    shown.set(at, line);
    left -= more;
  };
  for (const { line, at } of starts) show(at, start(line, chars));
  for (const { line, at } of ranked) show(at, line);
  return lines.flatMap((_, at) => shown.get(at) ?? (shown.has(at - 1) ? "[…]" : [])).join("\n");
}
