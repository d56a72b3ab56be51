import { type Arrangement, arrange } from "../../catalog/arrangement.ts";
import { Catalog } from "../../catalog/catalog.ts";
import { SEARCH, SKILL } from "../../catalog/layout.ts";
import { searchTool, skillTool } from "../../catalog/tools.ts";
import { estimateTools } from "../../context/meter.ts";
import { type CatalogHost, COMMAND_NAMES, catalogCommand } from "../commands/catalog.ts";
import type { Runtime } from "../runtime.ts";
import type { Omp, OmpContext } from "./api.ts";

const SKILL_LIST = /(?:^Matching skill.*\n)?<skills>\n[\s\S]*?<\/skills>/m;

/** Skills only: OMP hides secondary tools by itself, and lets no extension call another's tool. */
export function registerCatalog(omp: Omp, runtime: Runtime): void {
  const { catalog: config } = runtime.config;
  const catalog = new Catalog();
  const tools = [searchTool(catalog, config, () => {}), skillTool(catalog)];

  /** A skill that OMP hides from the model is not in its list, and so stays hidden. */
  function arrangeFor(systemPrompt: string[]): Arrangement {
    const listed = SKILL_LIST.exec(systemPrompt.join("\n"))?.[0];
    if (listed) {
      catalog.skills = omp.pi
        .getActiveSkills()
        .filter(({ name }) => listed.includes(`\n- ${name}: `))
        .map(({ name, description, filePath }) => ({
          name,
          description,
          file: filePath,
          listing: `- ${name}: ${description}`,
        }));
    }
    return arrange(
      { active: new Set([SEARCH, SKILL]), reachable: [], skills: catalog.skills, promoted: new Set() },
      runtime.config.catalog,
      undefined,
    );
  }

  const host: CatalogHost<OmpContext> = {
    survey(ctx) {
      const layout = arrangeFor(ctx.getSystemPrompt());
      return {
        layout,
        declared: omp.getActiveTools().length,
        gatewayTokens: estimateTools([...tools, { name: "", description: layout.description, parameters: {} }]),
      };
    },
    relist: () => {},
    reload: (ctx) => ctx.reload(),
  };
  for (const name of COMMAND_NAMES) omp.registerCommand(name, catalogCommand(name, runtime, catalog, host));
  if (!config.enabled) return;

  for (const tool of tools) omp.registerTool({ ...tool, loadMode: "essential", approval: "read" });
  omp.on("before_agent_start", ({ systemPrompt }) => {
    const { pruned, description } = arrangeFor(systemPrompt);
    const isUsable = pruned.length > 0 && [SEARCH, SKILL].every((name) => omp.getActiveTools().includes(name));
    return isUsable
      ? { systemPrompt: systemPrompt.map((part) => part.replace(SKILL_LIST, () => `${SEARCH}: ${description}`)) }
      : undefined;
  });
}
