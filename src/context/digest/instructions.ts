import { oneLine } from "../../terminal/text.ts";
import { type Item, proseOf } from "../messages.ts";
import { type Action, commandOf, fileOf, hasSucceeded } from "./actions.ts";
import { fenced, type Pen } from "./layout.ts";
import { userMessageOf } from "./markup.ts";

/** Skills that were loaded and rule files that were read. */

const RULE_FILE =
  /(?:^|[/\\])(?:(?:AGENTS|CLAUDE|GEMINI|CONTRIBUTING|CONVENTIONS|RULES|STYLE(?:_?GUIDE)?|GUIDELINES|copilot-instructions)(?:\.local)?\.(?:md|txt|rst)|\.(?:cursor|cline|windsurf)rules|(?:rules|instructions)[/\\][^/\\]+\.mdc?)$/i;
const SKILL_FILE = /(?:^|[/\\])(?:SKILL\.md|skills[/\\][^/\\]+\.md)$|^skill:\/\/[^/]+$/;
const OTHER_PROJECT = /^(?:\.\.[/\\])+[^./\\][^/\\]*[/\\]/;
/** A skill that was loaded more requests ago than this was for another task, and is only named. */
const REQUESTS_IN_USE = 3;
const MOST_NAMED = 8;

interface Instruction {
  title: string;
  text: string;
  /** How to load it again. */
  reload: string;
  source: Item;
  isSkill: boolean;
  path?: string;
}

function loadedBy(action: Action): Instruction | undefined {
  if (!action.result || !hasSucceeded(action)) return undefined;
  const loaded = { text: action.result.message.output ?? proseOf(action.result.message), source: action.result };
  if (/^(?:get_skill_content|(?:load_|use_|read_)?skill)$/i.test(action.tool)) {
    const name = String(Object.values(action.args)[0]);
    return {
      ...loaded,
      title: `Skill ${name}`,
      reload: `call ${action.tool} with ${JSON.stringify(action.args)}`,
      isSkill: true,
    };
  }
  const file = fileOf(action);
  const printed = /(?:^|&& *)(?:cat|type|Get-Content) +["']?([^|;&<>"']+?)["']? *$/.exec(commandOf(action) ?? "")?.[1];
  const path = file && !file.isChange ? file.path : printed;
  if (!path || !(SKILL_FILE.test(path) || RULE_FILE.test(path))) return undefined;
  const part = action.args.offset ? `, from line ${action.args.offset}` : "";
  return { ...loaded, path, title: path + part, reload: `read ${path}`, isSkill: SKILL_FILE.test(path) };
}

function invokedIn(source: Item): Instruction | undefined {
  const skill = source.message.role === "user" ? userMessageOf(source.message).skill : undefined;
  return (
    skill && { title: `Skill ${skill.name}`, text: skill.text, reload: `read ${skill.file}`, source, isSkill: true }
  );
}

export interface Instructions {
  lines: string[];
  /** The files whose text is among the lines. */
  paths: Set<string>;
}

/** Newest first, each whole or else with the way to load it again. `isGone` tells what has left the context. */
export function instructionsIn(
  items: Item[],
  actions: Action[],
  isGone: (item: Item) => boolean,
  tokens: number,
  pen: Pen,
): Instructions {
  const order = new Map(items.map((item, at) => [item, at]));
  const placeOf = (item: Item): number => order.get(item) ?? 0;
  const all = [...actions.map(loadedBy), ...items.map(invokedIn)].filter((found) => found !== undefined);
  const latest = new Map(
    all.sort((a, b) => placeOf(a.source) - placeOf(b.source)).map((found) => [found.title, found]),
  );
  const requests = items.filter(({ message }) => message.role === "user");
  const inUseFrom = requests.length > REQUESTS_IN_USE ? placeOf(requests.at(-REQUESTS_IN_USE) as Item) : 0;
  const isEdited = ({ path, source }: Instruction): boolean =>
    actions.some(
      (action) =>
        path && fileOf(action)?.isChange && fileOf(action)?.path === path && placeOf(action.call) > placeOf(source),
    );

  const shown: Instructions = { lines: [], paths: new Set() };
  let left = tokens;
  const gone = [...latest.values()]
    .filter(({ source }) => isGone(source))
    .sort((a, b) => placeOf(b.source) - placeOf(a.source));
  for (const instruction of gone.slice(0, MOST_NAMED)) {
    const { title, text, reload, source, isSkill, path } = instruction;
    const isInUse = isSkill ? placeOf(source) >= inUseFrom : !OTHER_PROJECT.test(path ?? "");
    const whole = `${oneLine(title)}:\n${fenced(text.trim())}`;
    const fits = isInUse && !isEdited(instruction) && pen.size(whole) <= left;
    const line = fits
      ? whole
      : `- ${oneLine(title)} is no longer in view. Load it again ${isInUse ? "before you go on" : "if you need it"}: ${oneLine(reload)}`;
    if (fits && path) shown.paths.add(path);
    shown.lines.push(line);
    left -= pen.size(line);
  }
  return shown;
}
