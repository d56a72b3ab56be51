import { oneLine } from "../../terminal/text.ts";
import { clip, proseOf, valuesOf } from "../messages.ts";
import { type Action, commandOf, fileOf, hasFailed, hasSucceeded } from "./actions.ts";
import { absolute } from "./file-views.ts";
import { fit, type Pen } from "./layout.ts";
import { showsSecrets } from "./secrets.ts";

/** What the model did, as lines for the digest. Every list is newest first, so a budget cuts the oldest. */

const TROUBLE = /\b(?:error|fail(?:ed|ure|s)?|fatal|panic|exception|cannot|denied|not found)\b/i;
/** Commands that only look. Their outcome says nothing of the work's state. */
const LOOKS = /^(?:cd \S+ *&& *)?(?:ls|cat|nl|grep|rg|find|sed -n|head|tail|wc|pwd|git (?:diff|log|show|status))\b/;
/** The paths that `rm` deletes, or that `mv` moves away. */
const REMOVES = /(?:^|&& |; |git )(?:rm(?: -\w+)*|mv(?= [^&;|]+ \S)) ((?<=mv )[\w./ -]+(?= [\w./-]+)|[\w./ -]+)/g;
const STOPPED = /\b(?:aborted|cancelled)\W*$/i;
const MOST_LOOKS = 3;
/** A failure this many calls ago, and never tried again, has been dropped by the model. */
const OPEN_ERROR_CALLS = 15;
const OPEN_EDIT_CALLS = 5;

export function filesOf(actions: Action[], cwd = "."): { changed: string[]; read: string[] } {
  const removed: string[] = [];
  const files = actions
    .filter(hasSucceeded)
    .reverse()
    .flatMap((action) => {
      for (const [, paths = ""] of (commandOf(action) ?? "").matchAll(REMOVES)) removed.push(...paths.split(" "));
      const file = fileOf(action);
      return file && !removed.some((path) => path && `/${file.path}`.endsWith(`/${path.replace(/^\.?\//, "")}`))
        ? file
        : [];
    });
  const distinct = (some: typeof files): Map<string, string> =>
    new Map(some.map(({ path }) => [absolute(path, cwd), path]));
  const changed = distinct(files.filter(({ isChange }) => isChange));
  return {
    changed: [...changed.values()],
    read: [...distinct(files)].filter(([key]) => !changed.has(key)).map(([, path]) => path),
  };
}

/** Paths that share a long start stand under it, on a line of their own. The last folder stays with the file. */
export function pathLines(label: string, paths: string[], tokens: number, pen: Pen): string[] {
  const rootOf = (path: string): string => /^((?:[a-z]:)?[/\\].{12,}[/\\])[^/\\]+[/\\][^/\\]+$/i.exec(path)?.[1] ?? "";
  const roots = [...new Set(paths.map(rootOf))].filter(Boolean).sort((a, b) => a.length - b.length);
  const under = (path: string): string => roots.find((root) => rootOf(path).startsWith(root)) ?? "";
  const shown = fit(
    paths.map((path) => oneLine(path.slice(under(path).length), 200)),
    tokens * 0.8,
    pen,
  );
  const groups = Map.groupBy(
    paths.filter((path) => shown.includes(oneLine(path.slice(under(path).length), 200))),
    under,
  );
  const lines = [...groups].map(
    ([root, some]) =>
      `- ${label}${root && `, under ${oneLine(root)}`}: ${some.map((path) => oneLine(path.slice(root.length), 200)).join(" ")}`,
  );
  const missing = paths.length - shown.length;
  return missing > 0 && lines.length > 0 ? [...lines, `- ${label}: ${missing} more`] : lines;
}

/** The whole of a call, by which a later try at it is known. */
function callText(action: Action): string {
  const command = commandOf(action);
  const folder = command && (action.args.cwd ?? action.args.workdir);
  if (command) return `$ ${folder ? `(in ${folder}) ` : ""}${command}`;
  return `${action.tool} ${fileOf(action)?.path ?? valuesOf(action.args)}`;
}

function shownCall(action: Action, chars: number): { text: string; isCut: boolean } {
  const whole = callText(action).replace(/\s+/g, " ");
  return { text: oneLine(clip(whole, chars), chars + 10), isCut: whole.length > chars };
}

/** As a JSON string, so that no output can start a line of its own and pass for a heading or for the user. */
function outputText(action: Action, limit: number, redact: (text: string) => string): string {
  const message = action.result?.message;
  if (!message || ((showsSecrets(action) || LOOKS.test(commandOf(action) ?? "")) && !hasFailed(action))) return "";
  const lines = clip(message.output ?? proseOf(message), 20_000)
    .split("\n")
    .map((line) => line.trim())
    .filter((line) => /\w/.test(line));
  const telling = hasFailed(action) ? lines.filter((line) => TROUBLE.test(line)) : [];
  const text = (telling.length > 0 ? telling.slice(0, 3) : lines.slice(hasFailed(action) ? -3 : -1)).join(" | ");
  return ` ${JSON.stringify(oneLine(redact(text.slice(0, 2000)), limit))}`;
}

export interface Work {
  /** Oldest first, with those whose messages stay in the context. */
  actions: Action[];
  isGone(action: Action): boolean;
  pen: Pen;
  /** Applied before a text is cut, since half a credential is no longer recognised. */
  redact(text: string): string;
}

/** The latest try at each distinct call, if that try has left the context. */
function* latest({ actions, isGone, redact }: Work): Generator<Action> {
  const seen = new Set<string>();
  for (const action of actions.toReversed()) {
    const key = callText(action);
    if (!seen.has(key) && isGone(action))
      yield {
        ...action,
        args: JSON.parse(
          JSON.stringify(action.args, (_, value) => (typeof value === "string" ? redact(clip(value, 4000)) : value)),
        ),
      };
    seen.add(key);
  }
}

/** A pipe hides the exit code of a check that failed. */
function outcomeOf(action: Action): string {
  if (!action.result) return "no result";
  if (hasFailed(action)) return "FAILED";
  const command = commandOf(action) ?? "";
  const mayHide = command.includes("|") && !LOOKS.test(command);
  return mayHide && /\berror\b|\bFAIL/.test(clip(proseOf(action.result.message), 4000)) ? "printed errors" : "ok";
}

export function* commandLines(work: Work): Generator<string> {
  let looks = 0;
  for (const action of latest({ ...work, actions: work.actions.filter((other) => !fileOf(other)) })) {
    if (LOOKS.test(commandOf(action) ?? "") && ++looks > MOST_LOOKS) continue;
    const { text, isCut } = shownCall(action, 160);
    const outcome = outcomeOf(action);
    yield `- ${text} → ${outcome}${outputText(action, 60, work.redact)}${isCut && action.result ? work.pen.pointer(action.result.id) : ""}`;
  }
}

/** Recent failures that no later try at the same call put right. */
export function* errorLines(work: Work): Generator<string> {
  const from = Math.max(0, work.actions.findLastIndex(work.isGone) + 1 - OPEN_ERROR_CALLS);
  for (const action of latest({ ...work, actions: work.actions.slice(from) })) {
    // A failed edit is put right or given up at once, by whatever means.
    if (fileOf(action) && !work.actions.slice(-OPEN_EDIT_CALLS).some(({ call }) => call === action.call)) continue;
    if (action.result && STOPPED.test(proseOf(action.result.message).slice(-40))) continue;
    if (action.result && hasFailed(action) && !LOOKS.test(commandOf(action) ?? ""))
      yield `- ${shownCall(action, 160).text} →${outputText(action, 280, work.redact)}${work.pen.pointer(action.result.id)}`;
  }
}

/** The start and end of the latest results, sharing `tokens`. */
export function* outputLines(work: Work, tokens: number): Generator<string> {
  const gone = work.actions.filter((action) => work.isGone(action) && !fileOf(action) && !showsSecrets(action));
  const chars = Math.max(200, Math.floor((2.5 * tokens) / Math.min(gone.length, 20)) - 160);
  for (const action of gone.reverse()) {
    if (!action.result) continue;
    const output = oneLine(clip(work.redact(clip(proseOf(action.result.message), 4 * chars)), chars), chars);
    yield `- ${oneLine(work.redact(callText(action).slice(0, 1000)), 80)}${work.pen.pointer(action.result.id)} → ${JSON.stringify(output)}`;
  }
}

const BRANCH =
  /^(?:On branch |Switched to (?:a new )?branch '|## (?=\S+\.\.\.)|\[(?=\S+ (?:\(root-commit\) )?[\da-f]{7,}\] ))([\w./-]+?)(?=\.\.\.|[' ]|$)/gm;

/** As git last printed it. A later switch that printed nothing makes it unknown. */
export function branchOf(actions: Action[]): string | undefined {
  for (const action of actions.toReversed()) {
    const command = commandOf(action) ?? "";
    if (!action.result || !/\b(?:git|gh) /.test(command)) continue;
    const output = action.result.message.output ?? proseOf(action.result.message);
    const printed = [...output.slice(0, 20_000).matchAll(BRANCH)].at(-1)?.[1];
    if (printed) return printed;
    if (hasFailed(action)) continue;
    const renamed = /\bgit branch -[mM] (?:[\w./-]+ )?([\w./-]+)\s*(?:$|&&|;)/.exec(command)?.[1];
    if (renamed) return renamed;
    if (/^git (?:branch --show-current|rev-parse --abbrev-ref HEAD)$/.test(command))
      return /^[\w./-]+$/.exec(output.trim())?.[0];
    if (/\b(?:git (?:checkout|switch) (?!--? )|gh pr checkout)/.test(command))
      return /(?:checkout -b|switch -c) ([\w./-]+)\s*$/.exec(command)?.[1];
  }
  return undefined;
}
