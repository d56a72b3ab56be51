import { existsSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { answerRoom } from "../context/budget.ts";
import { codeOf } from "../failure.ts";
import type { Server } from "../server/description.ts";
import { readJson } from "./files.ts";
import type { Loaded } from "./load.ts";
import { pathsIn } from "./paths.ts";
import { applyJsonEdits, type Edit, withLock, writeFile } from "./save.ts";
import { isTree, type Tree, valueAt } from "./tree.ts";
import { isIntact, readWriteRecord, type WriteRecord, type Written } from "./write-record.ts";

/** What a launch keeps up to date in pi's files. */
export interface Wanted {
  strata: Edit[];
  /** Undefined when settings.json does not parse. */
  settings: Edit[] | undefined;
}

export interface Writes {
  strata: Edit[];
  settings: Edit[];
  record: WriteRecord;
}

export function wantedBy({ layers, piSettings, piReadsSettings }: Loaded, server: Server): Wanted {
  const values: Tree = Object.assign({}, ...layers.filter(({ rank }) => rank === "user").map((layer) => layer.values));
  const keeps = Number(valueAt(piSettings, ["compaction", "keepRecentTokens"]) ?? Infinity);
  const isOpen =
    piReadsSettings &&
    [["compaction"], ["compaction", "modelOverrides"]].every(
      (path) => valueAt(piSettings, path) === undefined || isTree(valueAt(piSettings, path)),
    );
  return {
    strata: Object.entries(values)
      .filter(([key]) => key.startsWith("strata.") && key !== "strata.apiKey")
      .map(([key, value]) => ({ path: key.split(".").slice(1), value })),
    // pi's defaults suit a window of 200K: on a small one it would compact at every turn, or find nothing to compact.
    settings: isOpen
      ? server.models
          .filter(({ window }) => window > 0)
          .map(({ id, window }) => ({
            path: ["compaction", "modelOverrides", `strata/${id}`],
            value: {
              reserveTokens: answerRoom(window),
              keepRecentTokens: Math.min(keeps || Infinity, Math.floor(window / 16)),
            },
          }))
      : undefined,
  };
}

const samePath = (a: { path: string[] }, b: { path: string[] }): boolean => isDeepStrictEqual(a.path, b.path);

/** In strata.json our value replaces the user's, which comes back once ours is withdrawn. */
function mirror(tree: Tree, written: Written[], wanted: Edit[]): { edits: Edit[]; written: Written[] } {
  const ours = written.filter((entry) => isIntact(tree, entry));
  const withdrawn = ours.filter((entry) => !wanted.some((edit) => samePath(edit, entry)));
  return {
    edits: [
      ...withdrawn.map(({ path, previous }) => ({ path, value: previous })),
      ...wanted.filter((edit) => !isIntact(tree, edit)),
    ],
    written: wanted.map((edit) => {
      const earlier = ours.find((entry) => samePath(entry, edit));
      const previous = earlier ? earlier.previous : valueAt(tree, edit.path);
      return previous === undefined ? edit : { ...edit, previous };
    }),
  };
}

/** In settings.json an entry that the user wrote or changed is theirs, and stays. */
function offer(tree: Tree, written: Written[], wanted: Edit[]): { edits: Edit[]; written: Written[] } {
  const ours = written.filter((entry) => isIntact(tree, entry));
  const edits = wanted.filter(
    (edit) =>
      !isIntact(tree, edit) && (valueAt(tree, edit.path) === undefined || ours.some((entry) => samePath(entry, edit))),
  );
  return { edits, written: [...ours.filter((entry) => !edits.some((edit) => samePath(edit, entry))), ...edits] };
}

/** Reads the files as they are now, and writes nothing. */
export function pendingWrites(agentDir: string, wanted: Wanted): Writes {
  const paths = pathsIn(agentDir);
  const record = readWriteRecord(paths.record);
  const strata = mirror(readJson(paths.strata) ?? {}, record.strata, wanted.strata);
  const settings = wanted.settings
    ? offer(readJson(paths.settings) ?? {}, record.settings, wanted.settings)
    : { edits: [], written: record.settings };
  return {
    strata: strata.edits,
    settings: settings.edits,
    record: { version: 1, strata: strata.written, settings: settings.written },
  };
}

/** Takes no lock when nothing has changed, which is nearly every launch. Returns warnings. */
export async function applyWrites(agentDir: string, wanted: Wanted): Promise<string[]> {
  const paths = pathsIn(agentDir);
  const pending = pendingWrites(agentDir, wanted);
  if (
    existsSync(paths.strata) &&
    pending.strata.length + pending.settings.length === 0 &&
    isDeepStrictEqual(pending.record, readWriteRecord(paths.record))
  )
    return [];

  const save = (record: WriteRecord): void => writeFile(paths.record, `${JSON.stringify(record, null, 2)}\n`);
  const warnings: string[] = [];
  /** A file may be read-only on purpose, as under Nix. The extension works without these values. */
  const edit = (file: string, edits: Edit[]): void => {
    try {
      if (edits.length > 0) applyJsonEdits(file, edits);
    } catch (error) {
      if (!/^(EACCES|EPERM|EROFS)$/.test(codeOf((error as Error).cause) ?? "")) throw error;
      warnings.push(`${file} is read-only, so it was not updated.`);
    }
  };
  await withLock(paths.settings, () =>
    withLock(paths.strata, () => {
      const [before, { strata, settings, record }] = [readWriteRecord(paths.record), pendingWrites(agentDir, wanted)];
      // Old and new are both on record while the files change, so a kill at any point leaves ours known as ours.
      save({
        version: 1,
        strata: [...before.strata, ...record.strata],
        settings: [...before.settings, ...record.settings],
      });
      if (!existsSync(paths.strata)) writeFile(paths.strata, "{}\n");
      edit(paths.strata, strata);
      edit(paths.settings, settings);
      save(record);
    }),
  );
  return warnings;
}
