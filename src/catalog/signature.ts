import { oneLine } from "../terminal/text.ts";
import type { ToolInfo } from "./layout.ts";

/** JSON Schema as short TypeScript-like text, which takes a third of the tokens. */

export interface Schema {
  type?: string | string[];
  description?: string;
  enum?: unknown[];
  const?: unknown;
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
  anyOf?: Schema[];
  oneOf?: Schema[];
}

const MAX_CHARS = 2000;

/** The characters of a parameter's description to show. `brief` also leaves out the types of optional parameters. */
const NOTE_CHARS = { brief: [0, 0], typed: [0, 0], usual: [60, 0], full: [160, 160] };
type Detail = keyof typeof NOTE_CHARS;

function fieldsOf(schema: Schema, depth: number, detail: Detail): string {
  const fields = Object.entries(schema.properties ?? {}).map(([name, field]) => {
    const isRequired = schema.required?.includes?.(name) ?? false;
    if (!isRequired && detail === "brief") return `${name}?`;
    const chars = NOTE_CHARS[detail][isRequired ? 0 : 1];
    const note = field?.description && chars ? ` (${oneLine(String(field.description), chars)})` : "";
    return `${name}${isRequired ? "" : "?"}: ${typeOf(field ?? {}, depth + 1)}${note}`;
  });
  return `{${fields.join(", ")}}`;
}

function typeOf(schema: Schema, depth: number): string {
  const values = schema.enum ?? (schema.const === undefined ? undefined : [schema.const]);
  if (Array.isArray(values))
    return (
      values
        .slice(0, 20)
        .map((value) => JSON.stringify(value))
        .join("|") + (values.length > 20 ? "|…" : "")
    );
  if (depth > 4) return "any";
  const options = schema.anyOf ?? schema.oneOf;
  if (Array.isArray(options)) return [...new Set(options.map((option) => typeOf(option, depth + 1)))].join("|");
  if (schema.type === "array") return `[${typeOf(schema.items ?? {}, depth + 1)}]`;
  return schema.properties ? fieldsOf(schema, depth, "typed") : [schema.type ?? "any"].flat().join("|");
}

export function signatureOf({ name, parameters }: ToolInfo, detail: Detail): string {
  return oneLine(`${name} ${fieldsOf((parameters ?? {}) as Schema, 0, detail)}`, MAX_CHARS);
}

/** A call with a placeholder for each required parameter. */
export function exampleCall({ name, parameters }: ToolInfo): string {
  const { properties = {}, required = [] } = (parameters ?? {}) as Schema;
  const blanks: Record<string, unknown> = { number: 1, integer: 1, boolean: true, array: [], object: {} };
  const args = required.map((key) => [key, properties[key]?.enum?.[0] ?? blanks[String(properties[key]?.type)] ?? "…"]);
  return JSON.stringify({ toolId: name, args: Object.fromEntries(args) });
}
