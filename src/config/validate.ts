import { closestMatch } from "leven";
import * as v from "valibot";
import { Failure } from "../failure.ts";
import { oneLine } from "../terminal/text.ts";
import { ConfigSchema } from "./schema.ts";
import { isTree, type Tree, valueAt } from "./tree.ts";

interface SchemaNode {
  wrapped?: SchemaNode;
  entries?: Record<string, SchemaNode>;
}

/** Maps that a later layer replaces whole, where other sections merge key by key. */
const WHOLE_VALUES = new Set(["strata.reasoningBudgetTokens"]);

const entriesOf = (node: SchemaNode): SchemaNode["entries"] => (node.wrapped ?? node).entries;

function keysUnder(node: SchemaNode, prefix = ""): string[] {
  return Object.entries(entriesOf(node) ?? {}).flatMap(([key, child]) => [
    prefix + key,
    ...keysUnder(child, `${prefix + key}.`),
  ]);
}

/** A key of the same name in another section beats a look-alike in this one. */
function nearestKey(prefix: string, key: string, siblings: string[]): string {
  const misplaced = keysUnder(ConfigSchema as SchemaNode).filter(
    (known) => known.toLowerCase().split(".").at(-1) === key.toLowerCase(),
  );
  const candidates = misplaced.length > 0 ? misplaced : siblings.map((sibling) => prefix + sibling);
  return closestMatch(prefix + key.slice(0, 100), candidates) ?? "";
}

export interface Checked {
  /** Normalised values by dotted key. Only the keys that the source sets. */
  values: Record<string, unknown>;
  warnings: string[];
}

/** `spell` gives a dotted key as the source itself spells it. Null counts as absent, as in a YAML key with no value. */
export function check(source: string, data: Tree, spell: (key: string) => string = (key) => key): Checked {
  const set: string[] = [];
  const warnings: string[] = [];
  const walk = (tree: Tree, entries: Record<string, SchemaNode>, prefix: string): Tree => {
    const known: Tree = {};
    for (const [key, value] of Object.entries(tree)) {
      if (value === null || value === undefined) continue;
      if (!Object.hasOwn(entries, key)) {
        if (warnings.length >= 20) continue;
        const nearest = spell(nearestKey(prefix, key, Object.keys(entries)));
        warnings.push(
          `${source}: unknown key "${oneLine(spell(prefix + key), 80)}" is ignored. Did you mean "${nearest}"?`,
        );
        continue;
      }
      const inner = entriesOf(entries[key] as SchemaNode);
      if (inner && Array.isArray(value))
        throw new Failure(`${source}: ${spell(prefix + key)} must be a section of keys and values, not a list.`);
      known[key] = inner && isTree(value) ? walk(value, inner, `${prefix + key}.`) : value;
      if (inner ? WHOLE_VALUES.has(prefix + key) : !WHOLE_VALUES.has(prefix.slice(0, -1))) set.push(prefix + key);
    }
    return known;
  };

  const result = v.safeParse(ConfigSchema, walk(data, ConfigSchema.entries as Record<string, SchemaNode>, ""), {
    abortEarly: true,
  });
  if (!result.success) {
    const [issue] = result.issues;
    const key = v.getDotPath(issue) ?? "";
    // An address can hold a password, a misplaced section a key, and YAML's aliases a list without end.
    const isShown =
      !/^(strata|compaction|compaction\.relace)$|apiKey|baseUrl|endpoint/.test(key) && typeof issue.input !== "object";
    const shown = isShown
      ? `, not ${oneLine(typeof issue.input === "string" ? JSON.stringify(issue.input) : String(issue.input), 60)}`
      : "";
    throw new Failure(`${source}: ${spell(key)} must be ${issue.message}${shown}.`);
  }
  const values = set.map((key) => [key, valueAt(result.output, key.split("."))]).filter(([, value]) => value !== "");
  return { values: Object.fromEntries(values), warnings };
}
