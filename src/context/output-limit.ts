import { count } from "../terminal/text.ts";
import { isPath } from "./digest/names.ts";
import { blocksOf, type Message } from "./messages.ts";

/** A long tool result as the model gets it: the start, the end, and the errors with the lines around them. */

/** Shares of the room. What the errors and the paths leave goes to the start and the end. */
const SHARES = { errors: 0.4, paths: 0.12, start: 0.5 };
const AROUND_ERROR = { before: 2, after: 5 };
/** A longer line is weighed in pieces, so that one line of JSON has a start and an end too. */
const PIECE = /[^\n]{1,400}\n?|\n/gu;
const ERROR =
  /\b(?:\w*(?:error|exception)|fail(?:ed|ure|ing)?|fatal|panic(?:ked)?|traceback|assert(?:ion)?|not ok)\b|[✗✖×]|ERR!/i;
const NO_ERROR = /\b(?:0|no) (?:errors?|fail\w*)|^\s*(?:[✓✔]|\(pass\)|ok\b|PASS\b|=== RUN|--- PASS)|\bPASSED\b/i;
/** The mark of a gap takes about this much. */
const GAP_CHARS = 70;

interface Piece {
  text: string;
  offset: number;
}

function choose(pieces: Piece[], chars: number): Set<number> {
  const kept = new Set<number>();
  let left = chars;
  const take = (at: number): void => {
    if (!kept.has(at) && pieces[at]) left -= pieces[at].text.length;
    kept.add(at);
  };
  // Errors that differ only in their numbers count once, so that a repeated one does not crowd out the rest.
  const seen = new Set<string>();
  for (const [at, { text }] of pieces.entries()) {
    if (left <= chars * (1 - SHARES.errors)) break;
    const shape = ERROR.test(text) && !NO_ERROR.test(text) && text.replace(/\d+/g, "");
    if (!shape || seen.has(shape)) continue;
    seen.add(shape);
    if (!kept.has(at - AROUND_ERROR.before - 1)) left -= GAP_CHARS;
    for (let near = at - AROUND_ERROR.before; near <= at + AROUND_ERROR.after; near++) take(near);
  }
  const forEnd = left * (1 - SHARES.start);
  for (let at = 0; at < pieces.length && left > forEnd; at++) take(at);
  for (let at = pieces.length - 1; at >= 0 && left > 0; at--) take(at);
  return kept;
}

/** The files that only the missing lines name. In a search's output they are most of what the model wants. */
function pathsOnlyIn(missing: string, shown: string, chars: number): string {
  const paths = [...new Set(missing.match(/[\w./@-]{5,200}/g))].filter((name) => isPath(name) && !shown.includes(name));
  const listed = paths.join(" ");
  return listed.length <= chars ? listed : `${listed.slice(0, chars).replace(/ ?\S*$/, "")} …`;
}

function limited(text: string, chars: number, id: string, recallTool: string): string {
  if (text.length <= chars) return text;
  const pieces = [...text.matchAll(PIECE)].map(({ 0: piece, index }) => ({ text: piece, offset: index }));
  const kept = choose(pieces, chars * (1 - SHARES.paths));
  const parts: string[] = [];
  const missing: string[] = [];
  for (let at = 0; at < pieces.length; ) {
    const from = (pieces[at] as Piece).offset;
    if (kept.has(at)) {
      parts.push((pieces[at++] as Piece).text);
      continue;
    }
    while (at < pieces.length && !kept.has(at)) at++;
    const gap = text.slice(from, pieces[at]?.offset);
    const lines = gap.split("\n").length - 1;
    const size = lines > 1 ? `${count(lines)} lines` : `${count(gap.length)} characters`;
    missing.push(gap);
    parts.push(`${text[from - 1] === "\n" ? "" : "\n"}[… ${size} left out, from id ${id}:${from} …]\n`);
  }
  const shown = parts.join("");
  const paths = pathsOnlyIn(missing.join("\n"), shown, chars * SHARES.paths);
  const how = `${recallTool} with {"id": "${id}"} has all of it. Add a "query" to search it, or give a gap's id.`;
  return `${shown}\n[Shortened from ${count(text.length)} characters. ${how}${paths && ` Files named in what was left out: ${paths}`}]`;
}

/** The result in about `chars` characters. Images stay. */
export function limitOutput<M extends Message>(message: M, chars: number, id: string, recallTool: string): M {
  const blocks = blocksOf(message);
  const whole = blocks.flatMap((block) => block.text ?? []).join("\n");
  const text = limited(whole, chars, id, recallTool);
  return { ...message, content: [{ type: "text", text }, ...blocks.filter(({ type }) => type !== "text")] };
}
