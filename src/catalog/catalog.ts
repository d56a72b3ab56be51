import { dirname } from "node:path";
import { closestMatch } from "leven";
import type { Config } from "../config/schema.ts";
import type { Tree } from "../config/tree.ts";
import { INVOKE } from "../context/invoked.ts";
import { codeOf } from "../failure.ts";
import { count, oneLine, printable } from "../terminal/text.ts";
import { invokeArguments, parseStructured } from "./arguments.ts";
import { SEARCH, SKILL, type ToolInfo } from "./layout.ts";
import { fieldsIn, resolved } from "./schema.ts";
import { type Capability, type Hit, SearchIndex } from "./search/capabilities.ts";
import { exampleCall, manualOf, signatureOf } from "./signature.ts";
import { type Skill, skillBody } from "./skills.ts";

const MAX_ENTRIES = 20_000;
/** A smaller index takes under a tenth of a second. */
const BUILT_AHEAD_FROM = 150;
const SLICE_MS = 12;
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

/** Another extension's own search over tools that we cannot see, such as pi-mcp-adapter's `mcp`. */
function isOtherGateway({ parameters }: ToolInfo): boolean {
  const fields = fieldsIn(resolved(parameters));
  return "search" in fields && "tool" in fields;
}

/** What the gateway can reach, and its answers to the model. */
export class Catalog {
  tools: ToolInfo[] = [];
  /** Tools that are never hidden. A search only points to them. */
  pinned: ToolInfo[] = [];
  skills: Skill[] = [];
  #index: { key: string; words: SearchIndex<Capability>; gateways: string[] } | undefined;
  #builder: NodeJS.Timeout | undefined;

  get size(): number {
    return this.tools.length + this.skills.length;
  }

  #currentIndex(): { words: SearchIndex<Capability>; gateways: string[] } {
    const tools = [...this.tools, ...this.pinned];
    const key = [...tools, ...this.skills].map(({ name, description }) => name + description.length).join();
    if (this.#index?.key === key) return this.#index;
    const capabilities: Capability[] = [
      ...tools.map((tool) => ({ ...tool, kind: "tool" as const })),
      ...this.skills.map((skill) => ({ ...skill, kind: "skill" as const, body: () => bodyOrNothing(skill) })),
    ];
    const gateways = tools.filter(
      (tool) => /mcp|gateway|proxy/i.test(tool.name) && !tool.name.includes("__") && isOtherGateway(tool),
    );
    this.#index = { key, words: new SearchIndex(capabilities), gateways: gateways.map(({ name }) => name) };
    return this.#index;
  }

  /** Builds a large index in slices, so that it is there for the first search and holds up nothing else. */
  prepare(): void {
    if (this.#builder || this.size < BUILT_AHEAD_FROM || this.size > MAX_ENTRIES) return;
    const { words } = this.#currentIndex();
    const next = (): void => {
      this.#builder = setTimeout(() => {
        this.#builder = undefined;
        if (!words.build(SLICE_MS) && words === this.#index?.words) next();
      }).unref();
    };
    next();
  }

  #toolLines(
    hits: Hit<Capability>[],
    query: string,
    isStrong: (hit: Hit<Capability>, rank: number) => boolean,
  ): string[] {
    const exact = named(this.tools, query.trim());
    if (exact) return [`- ${manualOf(exact)}`];
    return hits.map((hit, rank) => {
      const tool = hit.capability as ToolInfo;
      const [detail, chars] = isStrong(hit, rank) ? (["usual", 200] as const) : (["brief", 80] as const);
      const hasMore = rank === 0 && (tool.description.length > chars || Boolean(tool.guidelines?.length));
      return `- ${signatureOf(tool, detail)}: ${oneLine(tool.description, chars)}${hasMore ? " (Search for a tool's exact name to read all of it.)" : ""}`;
    });
  }

  /** `strong` names the tools that match well enough to be declared under `activation: always`. */
  search({ query, topKTools, topKSkills }: Query, config: Config["catalog"]): { text: string; strong: string[] } {
    if (this.size > MAX_ENTRIES) {
      throw new Error(
        `The catalog has ${count(this.size)} entries, past the limit of ${count(MAX_ENTRIES)} for a search. Turn off some tools or skills.`,
      );
    }
    const { words, gateways } = this.#currentIndex();
    const isPinned = ({ capability }: Hit<Capability>): boolean =>
      capability.kind === "tool" && this.pinned.some(({ name }) => name === capability.name);
    const all = words.search(query);
    const declared = all.slice(0, 2).filter((hit) => isPinned(hit) && hit.score >= (all[0]?.score ?? 0) * STRONG);
    const hits = all.filter((hit) => !isPinned(hit));
    const best = hits[0]?.score ?? 0;
    const top = (kind: Capability["kind"], asked: number | undefined, usual: number): Hit<Capability>[] =>
      hits
        .filter((hit) => hit.capability.kind === kind && (asked || hit.score >= best * WEAK))
        .slice(0, Math.max(0, Math.min(50, asked ?? usual)));
    const isStrong = ({ score }: Hit<Capability>, rank: number): boolean => rank < 2 && score >= best * STRONG;
    const tools = top("tool", topKTools, config.topKTools);
    const skills = top("skill", topKSkills, config.topKSkills);

    const toolLines = this.#toolLines(tools, query, isStrong);
    const skillLines = skills.map(
      (hit, rank) =>
        `- ${oneLine(hit.capability.name)}: ${oneLine(hit.capability.description, isStrong(hit, rank) ? 300 : 110)}`,
    );
    const parts = [
      toolLines.length > 0 && [`Tools (call with ${INVOKE}):`, ...toolLines].join("\n"),
      skills.length > 0 && [`Skills (load with ${SKILL}):`, ...skillLines].join("\n"),
    ].filter(Boolean);
    if (hits[0]?.capability.kind === "skill") parts.reverse();
    if (declared.length > 0)
      parts.unshift(
        `Already declared, so call directly: ${declared.map((hit) => oneLine(hit.capability.name)).join(", ")}`,
      );
    const elsewhere = gateways.map((name) => {
      const args = { search: oneLine(query, 80) };
      const isHidden = this.tools.some((tool) => tool.name === name);
      const call = isHidden ? `${INVOKE} ${JSON.stringify({ toolId: name, args })}` : `${name} ${JSON.stringify(args)}`;
      return `\nMore tools are behind ${oneLine(name)}. To search those, call ${call}`;
    });
    const miss = `No tool or skill matches ${JSON.stringify(oneLine(query, 80))}. Try other words, or go on with the tools that you have.`;
    return {
      text: (parts.join("\n") || miss) + elsewhere.join(""),
      strong: tools.filter((hit) => hit.score >= best * STRONG).map((hit) => hit.capability.name),
    };
  }

  /** The right call, for a name that was used in the wrong way or does not exist. */
  redirect(name: string, wanted: "tool" | "skill", args?: Tree): string {
    const tool = named(this.tools, name);
    const skill = named(this.skills, name);
    if (tool) return `${tool.name} is a tool. ${this.usage(tool, args)}`;
    if (skill) return `${skill.name} is a skill. Load it with ${SKILL} ${JSON.stringify({ skillId: skill.name })}.`;
    // A small model copies an example word for word, so it gets a real call and no placeholder.
    const entries = (wanted === "tool" ? this.tools : this.skills).map((entry) => entry.name);
    const misspelt = closestMatch(name.slice(0, 100), entries, { maxDistance: 3 });
    const meant =
      misspelt ?? (this.size > MAX_ENTRIES ? undefined : this.#currentIndex().words.search(name)[0]?.capability.name);
    const next =
      meant && (named(this.tools, meant) ?? named(this.skills, meant))
        ? `The nearest name is ${oneLine(meant)}. ${this.redirect(meant, wanted, args)}`
        : `To look for one, call ${SEARCH} ${JSON.stringify({ query: oneLine(name.replace(/[_-]+/g, " "), 80) })}.`;
    return `There is no ${wanted} ${JSON.stringify(oneLine(name, 80))}. ${next}`;
  }

  usage(tool: ToolInfo, args?: Tree): string {
    return `Call ${INVOKE} ${printable(exampleCall(tool, args))}\nParameters: ${manualOf(tool)}`;
  }

  tool(name: string, args?: Tree): ToolInfo {
    const tool = named(this.tools, name);
    if (!tool) throw new Error(this.redirect(name, "tool", args));
    return tool;
  }

  /** The call to one of the `active` tools that the gateway's arguments stand for. */
  realCall(gatewayArguments: unknown, active: ToolInfo[]): { name: string; arguments: Tree } | undefined {
    try {
      const { toolId, args } = invokeArguments(gatewayArguments);
      const name = active.some((tool) => tool.name === toolId) ? toolId : this.tool(toolId).name;
      const tool = active.find((other) => other.name === name && name !== INVOKE);
      return tool && { name, arguments: parseStructured(args, tool.parameters) };
    } catch {
      // The gateway runs, and tells the model what is wrong.
      return undefined;
    }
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
