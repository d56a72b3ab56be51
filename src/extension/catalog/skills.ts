import { readFileSync } from "node:fs";

export interface Skill {
  name: string;
  description: string;
  file: string;
  /** What its entry takes in the system prompt. */
  listedChars: number;
}

const SECTION = /\n\n<skills>\n(?:(?!<skills>)[\s\S])*?<\/available_skills>\n<\/skills>(?=\n\n<(?:model|cwd)>)/;
const ENTRY =
  /<skill>\s*<name>(.*?)<\/name>\s*<description>(.*?)<\/description>\s*<location>(.*?)<\/location>\s*<\/skill>/gs;
const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

const decode = (text = ""): string => text.replace(/&(\w+);/g, (entity, name: string) => ENTITIES[name] ?? entity);

/**
 * The skills that pi would show the model. Between runs pi tells them only through its system prompt, which has the
 * merit of leaving out each skill that is hidden from the model.
 */
export function skillsIn(systemPrompt: string): Skill[] {
  return [...(SECTION.exec(systemPrompt)?.[0] ?? "").matchAll(ENTRY)].map(([entry, name, description, file]) => ({
    name: decode(name),
    description: decode(description),
    file: decode(file),
    listedChars: entry.length,
  }));
}

export function withoutSkills(systemPrompt: string): string {
  return systemPrompt.replace(SECTION, "");
}

/** Without its front matter. pi's `stripFrontmatter` is not used, because OMP loads this file too. */
export function skillBody({ file }: Skill): string {
  return new TextDecoder()
    .decode(readFileSync(file))
    .replace(/^---\r?\n[\s\S]*?\n---[^\n]*/, "")
    .trim();
}
