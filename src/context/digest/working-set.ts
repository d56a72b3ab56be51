import { oneLine } from "../../terminal/text.ts";
import { TUNING } from "../tuning.ts";
import type { FileView } from "./file-views.ts";
import { fenced, type Pen } from "./layout.ts";

/** Chooses what to show of the files that the model is working on. */

/** The lines shown around a recent edit: at first, and once every file has had its turn. */
const CONTEXT_LINES = [10, 40];
/** The heading and the fence of one stretch. */
const FRAME_TOKENS = 24;
const MOST_DEFINITIONS = 50;

interface Stretch {
  view: FileView;
  lines: string[];
  chosen: Set<number>;
}

function anchorRanges({ view, lines }: Stretch, context: number): number[][] {
  const text = lines.join("\n");
  return view.anchors.toReversed().flatMap((anchor) => {
    const at = anchor.trim() ? text.indexOf(anchor) : -1;
    if (at < 0) return [];
    const first = text.slice(0, at).split("\n").length - 1;
    const last = first + anchor.split("\n").length;
    return [[...lines.keys()].slice(Math.max(0, first - context), last + context)];
  });
}

function render({ view, lines, chosen }: Stretch): string[] {
  const runs: string[][] = [];
  for (const [at, line] of lines.entries()) {
    if (chosen.has(at) && !chosen.has(at - 1)) runs.push([]);
    if (chosen.has(at)) runs.at(-1)?.push(line);
  }
  const extent = view.isWhole && chosen.size === lines.length ? "whole" : "part";
  return runs.map((run) => `${oneLine(view.path, 300)} (${extent}):\n${fenced(run.join("\n"))}`);
}

/**
 * The files in `tokens`: first the places that were just edited or looked at, then whole files, the latest first.
 * `inView` is the text that stays in the context anyway, and `now` the number of actions so far.
 */
export function workingSet(views: FileView[], inView: string, now: number, tokens: number, pen: Pen): string[] {
  const ageOf = ({ touchedAt, isEdited }: FileView): number =>
    (now - touchedAt) / (isEdited ? TUNING.workingSetAge.edited : TUNING.workingSetAge.read);
  const stretches = views
    .filter((view) => ageOf(view) <= 1)
    .sort((a, b) => ageOf(a) - ageOf(b))
    .flatMap((view) =>
      view.parts.map((part): Stretch => ({ view, lines: part.split("\n"), chosen: new Set() })).reverse(),
    )
    .filter(({ lines }) => !inView.includes(lines.join("\n").trim()));
  let left = tokens;
  const choose = ({ lines, chosen }: Stretch, range: number[]): void => {
    const added = range.filter((at) => !chosen.has(at));
    const cost = pen.size(added.map((at) => lines[at]).join("\n")) + (added.length === range.length ? FRAME_TOKENS : 0);
    if (cost > left) return;
    for (const at of added) chosen.add(at);
    left -= cost;
  };
  const [near = 0, wide = 0] = CONTEXT_LINES;
  const edited = stretches.filter(({ view }) => view.isEdited);
  const around = (some: Stretch[], context: number, most?: number): void => {
    for (const stretch of some)
      for (const range of anchorRanges(stretch, context).slice(0, most)) choose(stretch, range);
  };
  around(edited, near, 2);
  for (const stretch of stretches) choose(stretch, [...stretch.lines.keys()]);
  around(stretches, near);
  around(stretches, wide);
  return stretches.flatMap(render);
}

/** A function, class, method or exported value, at most one level deep. */
const DEFINITION =
  /^(?:\t| {1,4})?(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|static|async|abstract) )*(?:(?:function\*?|def|fn|class|interface|type|struct|enum|trait) |func (?:\([^)\n]*\) )?|(?<=export )(?:const|let) |(?<=(?:public|private|protected|static|async) )(?=\w+\())(\w{4,60})/gm;

/** What each file defines, of the names that `shown` lacks, so that the model knows where to look. The latest file first. */
export function* outlineLines(views: FileView[], shown: string): Generator<string> {
  const known = new Set(shown.match(/\w{4,60}/g));
  for (const { path, parts } of views) {
    const names = new Set([...parts.join("\n").matchAll(DEFINITION)].map(([, name]) => name as string)).difference(
      known,
    );
    if (names.size > 0)
      yield `- ${oneLine(path.split(/[/\\]/).slice(-2).join("/"), 100)}: ${[...names].slice(0, MOST_DEFINITIONS).join(" ")}`;
  }
}
