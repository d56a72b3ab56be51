import { posix } from "node:path";
import { isTree } from "../../config/tree.ts";
import { type Item, imagesOf, proseOf } from "../messages.ts";
import { type Action, commandOf, fileOf, hasSucceeded } from "./actions.ts";
import { userMessageOf, withoutReadNote } from "./markup.ts";

/** What the model knows of each file's present text: what it read or wrote, with its later edits applied. */

export interface FileView {
  /** As the model last spelled it. */
  path: string;
  /** Stretches of the file, each of them current. */
  parts: string[];
  isWhole: boolean;
  /** The text that its latest edits and partial reads were about, newest last. */
  anchors: string[];
  /** By the index of the action. */
  touchedAt: number;
  isEdited: boolean;
  /** A command has run since that may have changed it. */
  isDoubtful: boolean;
}

export interface Workspace {
  cwd: string;
  /** A file's text on disk. Undefined when that cannot be had. */
  read(path: string): string | undefined;
}

const MOST_ANCHORS = 6;
/** Commands that may rewrite any file, and those that may rewrite a file that they name. */
const CHANGES_ANY =
  /\bgit +(?:-C \S+ +)?(?:checkout(?! -b)|switch(?! -c)|restore|reset --hard|stash|pull|merge |rebase|apply|am|revert|cherry-pick|clean)\b|\bpatch +(?:-|<)|\b(?:cargo|go|deno|terraform) fmt\b|\b(?:black|isort|gofmt -w|ruff format)\b|--(?:write|fix)\b|\brun (?:format|fmt|\S*fix)\b|\b(?:sed|perl) +-\w*i[^\n]*(?:\*|\{\}|\$)|xargs +(?:sed|perl) +-\w*i/;
const CHANGES_NAMED =
  /\b(?:sed|perl) +(?:-\w+ +)*-\w*i|\b(?:rm|mv|cp|tee|truncate|python3?|node|bun|Set-Content|Remove-Item)\b|(?<![\d&=-])>/;
const PRINTS =
  /^(?:cd +(\S+) *&& *)?(?:(cat)|sed -n ["']?\d+,\d+p["']?|(?:head|tail)(?: -n)? +-?\d+) +["']?([^\s|;&<>"'*$-][^\s|;&<>"'*$]*)["']?$/;

export function absolute(path: string, cwd: string): string {
  const slashed = path.replaceAll("\\", "/");
  return /^(?:[/~]|\w+:)/.test(slashed) ? posix.normalize(slashed) : posix.join(cwd.replaceAll("\\", "/"), slashed);
}

/** One text, if `b` lies inside `a` or goes on where `a` ends. */
function joined(a: string, b: string): string | undefined {
  if (a.includes(b)) return a;
  const at = a.indexOf(b.slice(0, 200));
  return at >= 0 && b.startsWith(a.slice(at)) ? a.slice(0, at) + b : undefined;
}

function see(view: FileView, text: string, isWhole: boolean): void {
  // A whole text that lacks what was just read is out of date.
  if (isWhole || view.isDoubtful || (view.isWhole && !view.parts[0]?.includes(text)))
    Object.assign(view, { parts: [], isWhole, isDoubtful: false });
  let part = text;
  view.parts = view.parts.filter((other) => {
    const both = joined(other, part) ?? joined(part, other);
    part = both ?? part;
    return both === undefined;
  });
  view.parts.push(part);
  if (!isWhole) view.anchors.push(text);
}

function replace(view: FileView, before: string, after: string): void {
  const removed = before
    .split("\n")
    .map((line) => line.trim())
    .filter((line) => line.length >= 4 && !after.includes(line));
  const isFound = view.parts.some((part) => part.includes(before));
  const overlaps = (part: string): boolean =>
    view.isWhole ||
    removed.some((line) =>
      line.length >= 12 ? part.includes(line) : part.startsWith(line) || part.trimEnd().endsWith(line),
    );
  view.parts = view.parts.flatMap((part) =>
    part.includes(before) ? part.replace(before, () => after) : overlaps(part) ? [] : part,
  );
  if (!isFound) {
    view.isWhole = false;
    if (after.trim()) view.parts.push(after);
  }
  view.anchors.push(after);
}

/** Undefined for an edit in a form that we cannot apply. */
function replacementsIn(args: Action["args"]): [string, string][] | undefined {
  const pairs = (Array.isArray(args.edits) ? args.edits : [args]).map((edit) => {
    const { oldText, newText, old_string, new_string, old_text, new_text, replace_all, all } = isTree(edit)
      ? edit
      : ({} as Action["args"]);
    return replace_all || all ? [] : [oldText ?? old_string ?? old_text, newText ?? new_string ?? new_text];
  });
  return pairs.every(([before, after]) => typeof before === "string" && typeof after === "string")
    ? (pairs as [string, string][])
    : undefined;
}

function change(view: FileView, { tool, args }: Action): void {
  view.isEdited = true;
  const replacements = replacementsIn(args);
  if (/write|create/i.test(tool) && typeof args.content === "string" && !args.append) see(view, args.content, true);
  else if (replacements) for (const [before, after] of replacements) replace(view, before, after);
  else Object.assign(view, { parts: [], isWhole: false });
}

/** The disk has the last word where it can be read. Only text that the model has seen is ever shown. */
function verified(view: FileView, workspace: Workspace | undefined): FileView {
  const plain = (text: string): string =>
    text
      .replace(/^\ufeff/, "")
      .replaceAll("\r\n", "\n")
      .trimEnd();
  const read = workspace?.read(view.path);
  if (read === undefined) return view.isDoubtful ? { ...view, parts: [] } : view;
  const onDisk = plain(read);
  const parts = view.parts.filter((part) => onDisk.includes(plain(part)));
  return { ...view, parts, isWhole: parts.length === 1 && plain(parts[0] as string) === onDisk };
}

/** The `most` files that were touched last, latest first. `requests` may have files attached. */
export function fileViews(
  actions: Action[],
  requests: Item[],
  most: number,
  workspace: Workspace | undefined,
): FileView[] {
  const views = new Map<string, FileView>();
  const viewOf = (path: string, touchedAt: number): FileView => {
    const key = absolute(path, workspace?.cwd ?? ".");
    const view = views.get(key) ?? { parts: [], isWhole: false, anchors: [], isEdited: false, isDoubtful: false };
    views.delete(key);
    return views
      .set(key, Object.assign(view, { path, touchedAt, anchors: view.anchors.slice(-MOST_ANCHORS) }))
      .get(key) as FileView;
  };
  const attachments = requests.flatMap(({ message }) => userMessageOf(message).attachments).filter(({ text }) => text);
  const unchanged = attachments.filter(
    ({ path }) => !actions.some((action) => path.endsWith(posix.basename(fileOf(action)?.path ?? "\0"))),
  );
  for (const [at, action] of actions.entries()) {
    const command = commandOf(action) ?? "";
    if (CHANGES_ANY.test(command) || CHANGES_NAMED.test(command))
      for (const [key, view] of views)
        view.isDoubtful ||= CHANGES_ANY.test(command) || command.includes(posix.basename(key));
    if (!action.result || !hasSucceeded(action) || imagesOf(action.result.message).length > 0) continue;
    const file = fileOf(action);
    const [, folder = "", isCat, printed] = PRINTS.exec(command) ?? [];
    const output = action.result.message.output ?? proseOf(action.result.message);
    const text = withoutReadNote(output);
    if (file?.isChange) change(viewOf(file.path, at), action);
    else if (file && !file.path.includes("://")) see(viewOf(file.path, at), text, text === output && !file.isPart);
    else if (printed)
      see(viewOf(folder ? absolute(printed, folder) : printed, at), text, Boolean(isCat) && text === output);
  }
  for (const { path, text } of unchanged) see(viewOf(path, actions.length), text, true);
  return [...views.values()]
    .slice(-most)
    .reverse()
    .map((view) => verified(view, workspace));
}
