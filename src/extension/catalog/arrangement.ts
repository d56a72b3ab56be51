import type { Config } from "../../config/schema.ts";
import {
  GATEWAY,
  INVOKE,
  isSecondary,
  isWorthHiding,
  type Layout,
  SKILL,
  searchDescription,
  type ToolInfo,
} from "./layout.ts";
import type { Skill } from "./skills.ts";

export interface Offer {
  /** The names of the active tools. */
  active: Set<string>;
  /** The active tools that the gateway could run. */
  reachable: ToolInfo[];
  skills: Skill[];
  promoted: Set<string>;
}

export interface Arrangement extends Layout {
  isOn: boolean;
  /** Of the search tool, with the hidden names. */
  description: string;
  /** Every declaration to leave out, which includes those gateway tools that have no work. */
  undeclared: string[];
}

/** What the next request hides. `sent` is what requests have held since the last compaction, and its text must not change. */
export function arrange(
  { active, reachable, skills, promoted }: Offer,
  config: Config["catalog"],
  sent: Arrangement | undefined,
): Arrangement {
  const secondary = active.has(INVOKE) ? reachable.filter((tool) => isSecondary(tool, config)) : [];
  const pruned = active.has(SKILL) && config.prunePromptSkills ? skills : [];
  const isOn = sent?.isOn || isWorthHiding({ hidden: secondary, pruned });
  if (!isOn) return { isOn, hidden: [], pruned: [], description: "", undeclared: GATEWAY };
  const hidden = secondary.filter(({ name }) => !promoted.has(name));
  const description = sent?.isOn ? sent.description : searchDescription({ hidden, pruned });
  return {
    isOn,
    hidden,
    pruned,
    description,
    undeclared: [...hidden.map(({ name }) => name), ...(pruned.length > 0 ? [] : [SKILL])],
  };
}
