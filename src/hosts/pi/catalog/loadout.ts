import type {
  BeforeAgentStartEvent,
  ExtensionContext,
  ToolLoadout,
  ToolLoadoutChanges,
} from "@earendil-works/pi-coding-agent";
import { promotedOn } from "../../../catalog/activation.ts";
import { HidingState } from "../../../catalog/arrangement.ts";
import { Catalog } from "../../../catalog/catalog.ts";
import { GATEWAY, isSecondary, SEARCH, type ToolInfo } from "../../../catalog/layout.ts";
import { estimateTools } from "../../../context/meter.ts";
import { skillsIn, withoutSkills } from "../internals.ts";
import type { Prefix } from "../prefix-memory.ts";
import type { PrefixShaper } from "../prompt.ts";
import type { PiSession } from "../session.ts";

/** Keeps the catalog in step with pi's tools and skills, and tells pi what to leave out of requests. */
export class Loadout implements PrefixShaper {
  readonly catalog = new Catalog();
  readonly state = new HidingState();
  readonly #session: PiSession;
  /** The tools that pi lets the model call, declared or not. */
  active: ToolInfo[] = [];
  mayGrow = false;

  constructor(session: PiSession) {
    this.#session = session;
  }

  get isOn(): boolean {
    return this.state.current?.isOn ?? false;
  }

  #promoted(ctx: ExtensionContext, afterCompaction: boolean): Set<string> {
    const { history } = this.#session.current(ctx);
    const compacted = afterCompaction ? history.items.length : history.itemsAtCompaction;
    return promotedOn(
      history.items,
      compacted,
      this.catalog.tools,
      this.#session.runtime.config.catalog,
      ctx.model?.contextWindow ?? 0,
    );
  }

  /** pi calls this before every turn, and whenever its tools change. */
  prepare({ declared, callable, getPromptGuidelines, getNamespace, getExposure }: ToolLoadout): ToolLoadoutChanges {
    const { ctx, runtime } = this.#session;
    const { catalog, state } = this;
    const active = new Set(declared.map(({ name }) => name));
    this.#session.noteTools(declared);
    // An inactive tool is for the model only if it comes from a server, or if scripts are offered it.
    const isOffered = (name: string): boolean =>
      active.has(name) || Boolean(getNamespace(name)) || (getExposure(name) === "codemode" && active.has("codemode"));
    catalog.tools = callable
      .filter((tool) => isOffered(tool.name) && isSecondary(tool, runtime.config.catalog))
      .map(({ name, description, parameters }) => ({
        name,
        description,
        parameters,
        guidelines: getPromptGuidelines(name),
      }));
    const searchable = new Set(catalog.tools.map(({ name }) => name));
    catalog.pinned = declared.filter(({ name }) => !searchable.has(name) && !GATEWAY.includes(name));
    this.active = [...declared];
    if (ctx) state.promoted ??= this.#promoted(ctx, false);
    const reachable = catalog.tools.filter(({ name }) => active.has(name));
    const { undeclared, description } = state.arrange(
      { active, reachable, skills: catalog.skills, mayGrow: this.mayGrow },
      runtime.config.catalog,
    );
    return { hiddenDeclarations: undeclared, descriptions: { [SEARCH]: description } };
  }

  #rearrange(systemPrompt: string): void {
    const { pi } = this.#session;
    this.catalog.skills = skillsIn(systemPrompt);
    // It stays unset if the user has turned the search tool off, and then nothing is hidden.
    this.state.current = undefined;
    pi.setActiveTools(pi.getActiveTools());
  }

  refresh(ctx: ExtensionContext): void {
    this.#rearrange(ctx.getSystemPrompt());
  }

  shape({ systemPrompt, tools }: Prefix): Prefix {
    const { pruned = [], undeclared = [], description = "" } = this.state.current ?? {};
    const hidden = new Set(undeclared);
    return {
      systemPrompt: pruned.length > 0 ? withoutSkills(systemPrompt) : systemPrompt,
      tools: tools
        .filter(({ name }) => !hidden.has(name))
        .map((tool) => (tool.name === SEARCH ? { ...tool, description } : tool)),
    };
  }

  growth(ctx: ExtensionContext): number {
    const next = this.#promoted(ctx, true);
    return estimateTools(this.state.current?.hidden.filter(({ name }) => next.has(name)) ?? []);
  }

  pruneSkills({ systemPromptOptions: options, systemPrompt }: BeforeAgentStartEvent): void {
    // An earlier extension may have taken skills away for this run.
    const offered = options.skills.filter((skill) => !skill.disableModelInvocation);
    if (offered.length !== this.catalog.skills.length) this.#rearrange(systemPrompt);
    if (!this.state.current?.pruned.length) return;
    options.skills = [];
    if (options.forceSystemPrompt) options.forceSystemPrompt = withoutSkills(options.forceSystemPrompt);
  }
}
