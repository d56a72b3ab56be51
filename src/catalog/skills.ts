import { readFileSync } from "node:fs";

export interface Skill {
  name: string;
  description: string;
  file: string;
  /** Its entry in the system prompt. */
  listing: string;
}

/** Without its front matter. pi's `stripFrontmatter` is not used, because OMP loads this file too. */
export function skillBody({ file }: Skill): string {
  return new TextDecoder()
    .decode(readFileSync(file))
    .replace(/^---\r?\n[\s\S]*?\n---[^\n]*/, "")
    .trim();
}
