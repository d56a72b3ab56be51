import { dirname } from "node:path";
import { closestMatch } from "leven";
import type { Config } from "../config/schema.ts";
import { codeOf } from "../failure.ts";
import { count, oneLine, printable } from "../terminal/text.ts";
import { INVOKE, SEARCH, SKILL, type ToolInfo } from "./layout.ts";
import { type Capability, createSearch, type Hit } from "./search/capabilities.ts";
import { exampleCall, signatureOf } from "./signature.ts";
import { type Skill, skillBody } from "./skills.ts";

const MAX_ENTRIES = 20_000;
/** Shares of the best score: above one a match is described in full, and below the other it is noise. */
const STRONG = 0.7;
const WEAK = 0.3;

export type Query = {
  query: string;
  topKTools?: number;
  topKSkills?: number;
};

const plain = (name: string): string => name.toLowerCase().replace(/^skill:|[^\p{L}\p{N}]/gu, "");

/** By its exact name, or by a spelling or an ending that only one entry has. */
function named<T extends { name: string }>(entries: T[], name: string): T | undefined {
  const alike = entries.filter((entry) => plain(entry.name) === plain(name) || entry.name.endsWith(`__${name}`));
  return entries.find((entry) => entry.name === name) ?? (alike.length === 1 ? alike[0] : undefined);
}

function bodyOrNothing(skill: Skill): string {
  try {
    return skillBody(skill);
  } catch {
    return "";
  }
}

/** What the gateway can reach, and its answers to the model. The index is built at the first search after a change. */
export class Catalog {
  tools: ToolInfo[] = [];
  skills: Skill[] = [];
  #index: { key: string; search: (query: string) => Hit<Capability>[] } | undefined;

  #hits(query: string): Hit<Capability>[] {
    const all = [...this.tools, ...this.skills];
    if (all.length > MAX_ENTRIES) {
      throw new Error(
        `The catalog has ${count(all.length)} entries, past the limit of ${count(MAX_ENTRIES)} for a search. Turn off some tools or skills.`,
      );
    }
    const key = all.map(({ name, description }) => name + description.length).join();
    if (this.#index?.key !== key) {
      const tools = this.tools.map(
        ({ name, description, parameters }): Capability => ({ kind: "tool", name, description, parameters }),
      );
      const skills = this.skills.map((skill): Capability => ({ kind: "skill", ...skill, body: bodyOrNothing(skill) }));
      this.#index = { key, search: createSearch([...tools, ...skills]) };
    }
    return this.#index.search(query);
  }

  /** `strong` names the tools that match well enough to be declared under `activation: always`. */
  search({ query, topKTools, topKSkills }: Query, config: Config["catalog"]): { text: string; strong: string[] } {
    const hits = this.#hits(query);
    const best = hits[0]?.score ?? 0;
    const top = (kind: Capability["kind"], asked: number | undefined, usual: number): Hit<Capability>[] =>
      hits
        .filter((hit) => hit.capability.kind === kind && (asked || hit.score >= best * WEAK))
        .slice(0, Math.max(0, Math.min(50, asked ?? usual)));
    const isStrong = ({ score }: Hit<Capability>, rank: number): boolean => rank < 2 && score >= best * STRONG;
    const tools = top("tool", topKTools, config.topKTools);
    const skills = top("skill", topKSkills, config.topKSkills);

    const toolLines = tools.map((hit, rank) => {
      const [detail, chars] = isStrong(hit, rank) ? (["usual", 200] as const) : (["brief", 80] as const);
      return `- ${signatureOf(hit.capability as ToolInfo, detail)}: ${oneLine(hit.capability.description, chars)}`;
    });
    const skillLines = skills.map(
      (hit, rank) =>
        `- ${oneLine(hit.capability.name)}: ${oneLine(hit.capability.description, isStrong(hit, rank) ? 300 : 110)}`,
    );
    const parts = [
      tools.length > 0 && [`Tools (call with ${INVOKE}):`, ...toolLines].join("\n"),
      skills.length > 0 && [`Skills (load with ${SKILL}):`, ...skillLines].join("\n"),
    ].filter(Boolean);
    if (hits[0]?.capability.kind === "skill") parts.reverse();
    const miss = `No tool or skill matches ${JSON.stringify(oneLine(query, 80))}. Try other words, or go on with the tools that you have.`;
    return {
      text: parts.join("\n") || miss,
      strong: tools.filter((hit) => hit.score >= best * STRONG).map((hit) => hit.capability.name),
    };
  }

  /** The right call, for a name that was used in the wrong way or does not exist. */
  redirect(name: string, wanted: "tool" | "skill"): string {
    const tool = named(this.tools, name);
    const skill = named(this.skills, name);
    if (tool) return `${tool.name} is a tool. ${this.usage(tool)}`;
    if (skill) return `${skill.name} is a skill. Load it with ${SKILL} ${JSON.stringify({ skillId: skill.name })}.`;
    const names = (wanted === "tool" ? this.tools : this.skills).map((entry) => entry.name);
    const nearest =
      names.length > 0 ? ` The nearest name is ${oneLine(closestMatch(name.slice(0, 100), names) ?? "")}.` : "";
    return `There is no ${wanted} ${JSON.stringify(oneLine(name, 80))}.${nearest} To look for one, call ${SEARCH} {"query": "what you need"}.`;
  }

  usage(tool: ToolInfo): string {
    return `Call ${INVOKE} ${printable(exampleCall(tool))}\nParameters: ${signatureOf(tool, "full")}`;
  }

  /** `others` are callable without being on the catalog, such as the declared tools. */
  tool(name: string, others: readonly ToolInfo[] = []): ToolInfo {
    const tool = others.find((other) => other.name === name) ?? named(this.tools, name);
    if (!tool) throw new Error(this.redirect(name, "tool"));
    return tool;
  }

  skillText(name: string): string {
    const skill = named(this.skills, name);
    if (!skill) throw new Error(this.redirect(name, "skill"));
    try {
      return printable(
        `Skill ${skill.name}. Its relative paths start from ${dirname(skill.file)}\n\n${skillBody(skill)}`,
      );
    } catch (error) {
      throw new Error(`The skill's file ${oneLine(skill.file)} cannot be read (${codeOf(error)}). Go on without it.`);
    }
  }
}
