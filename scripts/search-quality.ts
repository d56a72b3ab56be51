/**
 * Scores the catalog's search: bun scripts/search-quality.ts DIR [--rankings]
 *
 * DIR holds a folder per set, each with catalog.json and queries.jsonl.
 */
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseArgs } from "node:util";
import { type Capability, SearchIndex } from "../src/catalog/search/capabilities.ts";

const { values, positionals } = parseArgs({ allowPositionals: true, options: { rankings: { type: "boolean" } } });
const [dir = ""] = positionals;
const sets = existsSync(dir)
  ? [...new Bun.Glob("*/queries.jsonl").scanSync({ cwd: dir, followSymlinks: true })].map(dirname).sort()
  : [];
if (sets.length === 0) {
  console.error(
    "Usage: bun scripts/search-quality.ts DIR [--rankings]. DIR needs SET/catalog.json and SET/queries.jsonl.",
  );
  process.exit(2);
}

const mean = (numbers: number[]): number => numbers.reduce((sum, value) => sum + value, 0) / numbers.length;
const rows = new Map<string, number[]>();
for (const set of sets) {
  const read = (file: string): string => readFileSync(join(dir, set, file), "utf8");
  const queries = Bun.JSONL.parse(read("queries.jsonl")) as { id: string; query: string; relevant: string[] }[];
  const entries: (Omit<Capability, "body"> & { id: string; body?: string })[] = JSON.parse(read("catalog.json"));
  const index = new SearchIndex(entries.map((entry) => ({ ...entry, body: () => entry.body ?? "" })));
  const start = performance.now();
  const ranks = queries.map(({ id, query, relevant }) => {
    const ranked = index
      .search(query)
      .slice(0, 10)
      .map(({ capability }) => capability.id);
    if (values.rankings) console.log(JSON.stringify({ set, query: id, ranked }));
    return ranked.findIndex((hit) => relevant.includes(hit)) + 1 || Infinity;
  });
  const recall = (depth: number): number => mean(ranks.map((rank) => (rank <= depth ? 100 : 0)));
  rows.set(set, [
    recall(1),
    recall(5),
    mean(ranks.map((rank) => 100 / rank)),
    (performance.now() - start) / queries.length,
  ]);
}

if (!values.rankings) {
  const columns = ["recall@1", "recall@5", "MRR@10", "ms a query"];
  rows.set(
    "macro average",
    columns.map((_, column) => mean([...rows.values()].map((row) => row[column] ?? 0))),
  );
  const cells = (row: number[]): object =>
    Object.fromEntries(columns.map((name, column) => [name, row[column]?.toFixed(1)]));
  console.table(Object.fromEntries([...rows].map(([set, row]) => [set, cells(row)])));
}
