import type { Config } from "../config/schema.ts";
import { INVOKE } from "../context/invoked.ts";
import {
  GATEWAY,
  isSecondary,
  isWorthHiding,
  type Layout,
  SEARCH,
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
  /** Another extension may add tools later. With the gateway declared, the model can call those with no re-read. */
  mayGrow?: boolean;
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
  { active, reachable, skills, promoted, mayGrow }: Offer,
  config: Config["catalog"],
  sent: Arrangement | undefined,
): Arrangement {
  const secondary = active.has(INVOKE) ? reachable.filter((tool) => isSecondary(tool, config)) : [];
  const pruned = active.has(SKILL) && config.prunePromptSkills ? skills : [];
  const isOn = sent?.isOn || isWorthHiding({ hidden: secondary, pruned }, Boolean(sent && mayGrow));
  if (!isOn) return { isOn, hidden: [], pruned: [], description: "", undeclared: mayGrow ? [SEARCH, SKILL] : GATEWAY };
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

/** What one session hides, from one request to the next. */
export class HidingState {
  /** For the next request. Undefined while the gateway is not offered. */
  current: Arrangement | undefined;
  /** Secondary tools that are declared all the same. Undefined until it has been read from the session. */
  promoted: Set<string> | undefined;
  #sent: Arrangement | undefined;
  /** The hidden tools whose names the model has been given. */
  #announced = new Set<string>();

  arrange(offer: Omit<Offer, "promoted">, config: Config["catalog"]): Arrangement {
    this.current = arrange({ ...offer, promoted: this.promoted ?? new Set() }, config, this.#sent);
    return this.current;
  }

  promote(names: string[]): void {
    this.promoted = new Set([...(this.promoted ?? []), ...names]);
  }

  /** The prompt is about to be read again anyway, so the listing may change. */
  startAfresh(): void {
    this.#sent = undefined;
    this.promoted = undefined;
  }

  markSent(): void {
    if (!this.#sent?.isOn) this.#announced = new Set(this.current?.hidden.map(({ name }) => name));
    this.#sent = this.current;
  }

  /** The listing is frozen, so tools that connected late are named at the prompt's end, once. */
  takeUnannounced(): string[] {
    const hidden = this.#sent?.isOn ? (this.current?.hidden ?? []) : [];
    const late = hidden.map(({ name }) => name).filter((name) => !this.#announced.has(name));
    for (const name of late) this.#announced.add(name);
    return late;
  }
}
