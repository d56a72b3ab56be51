import { readFileSync, statSync } from "node:fs";
import { extname } from "node:path";
import type { ParseError } from "jsonc-parser";
import { codeOf, Failure, messageOf } from "../failure.ts";
import { isTree, type Tree } from "./tree.ts";

const MAX_BYTES = 2 ** 20;

/** Undefined when the file is absent. Drops a byte-order mark. */
export function readText(file: string): string | undefined {
  try {
    const stat = statSync(file, { throwIfNoEntry: false });
    if (!stat) return undefined;
    if (!stat.isFile()) throw new Failure(`${file} is not a file. Name a config file instead.`);
    if (stat.size > MAX_BYTES)
      throw new Failure(`${file} is past the limit of 1 MiB for a config. Check that it is the right file.`);
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    if (error instanceof Failure) throw error;
    if (codeOf(error) === "ENOTDIR") return undefined;
    if (error instanceof TypeError) throw new Failure(`${file} is not UTF-8 text. Save it again as UTF-8.`);
    throw new Failure(`Cannot read ${file} (${codeOf(error)}). Check its permissions.`);
  }
}

function asTree(file: string, value: unknown): Tree {
  if (value === undefined || value === null) return {};
  if (isTree(value)) return value;
  throw new Failure(`${file} must hold keys and values at its top level.`);
}

/** Never quotes the file: the broken line may hold a key. */
function syntaxFailure(file: string, line: number | undefined, reason: string): Failure {
  return new Failure(
    `${file} does not parse${line ? ` at line ${line}` : ""}: ${reason}. Correct it; it was left as it is.`,
  );
}

/** Loaded on first use: most launches meet only plain JSON, and edit nothing. */
export function jsonc(): typeof import("jsonc-parser") {
  return require("jsonc-parser");
}

function parseStrictly(text: string): unknown {
  try {
    return JSON.parse(text.trim() || "{}");
  } catch {
    return undefined;
  }
}

export function parseJson(file: string, text: string): Tree {
  const plain = parseStrictly(text);
  if (plain !== undefined) return asTree(file, plain);
  const { parse, printParseErrorCode } = jsonc();
  const errors: ParseError[] = [];
  let value: unknown;
  try {
    value = parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  } catch {
    throw syntaxFailure(file, undefined, "it is nested too deeply");
  }
  const [error] = errors;
  if (!error) return asTree(file, value);
  const reason = printParseErrorCode(error.error)
    .replace(/\B[A-Z]/g, " $&")
    .toLowerCase();
  throw syntaxFailure(file, text.slice(0, error.offset).split(/\r\n?|\n/).length, reason);
}

/** Whether pi, which takes neither comments nor trailing commas, can read the file. */
export function isStrictJson(file: string): boolean {
  return parseStrictly(readText(file) ?? "") !== undefined;
}

/** JSON with comments and trailing commas. Undefined when the file is absent. */
export function readJson(file: string): Tree | undefined {
  const text = readText(file);
  return text === undefined ? undefined : parseJson(file, text);
}

/** JSON, YAML or TOML, by the file's ending. */
export async function readData(file: string): Promise<Tree | undefined> {
  const ending = extname(file).toLowerCase();
  if (![".yaml", ".yml", ".toml"].includes(ending)) return readJson(file);
  const text = readText(file);
  if (text === undefined) return undefined;
  if (text.split("\n").every((line) => /^\s*(#|$)/.test(line))) return {};
  const parser =
    ending === ".toml" ? (await import("confbox/toml")).parseTOML : (await import("confbox/yaml")).parseYAML;
  let value: unknown;
  try {
    value = parser(text);
  } catch (error) {
    const { line, mark } = error as { line?: number; mark?: { line: number } };
    throw syntaxFailure(file, mark ? mark.line + 1 : line, messageOf(error).split(/\n| \(\d| ["!]/)[0] ?? "");
  }
  return asTree(file, value);
}
