import { dereferenceSync } from "dereference-json-schema";

export interface Schema {
  type?: string | string[];
  description?: string;
  default?: unknown;
  enum?: unknown[];
  const?: unknown;
  items?: Schema;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  required?: string[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  allOf?: Schema[];
}

const listed = <T>(value: T[] | undefined): T[] => (Array.isArray(value) ? value : []);

/** A tool's parameters with each `$ref` replaced by its target. A recursive schema then holds itself. */
export function resolved(parameters: unknown): Schema {
  try {
    return flattened(dereferenceSync((parameters ?? {}) as object) as Schema);
  } catch {
    // A server's schema may point at nothing. What can be read without its references is still of use.
    return flattened(parameters as Schema);
  }
}

/** With the parts of an `allOf` merged into it. */
export function flattened(schema: Schema | null | undefined): Schema {
  if (!schema || typeof schema !== "object") return {};
  if (!schema.allOf) return schema;
  const parts = [...listed(schema.allOf), schema];
  const properties = Object.assign({}, ...parts.map((part) => part?.properties));
  const required = parts.flatMap((part) => listed(part?.required));
  return Object.assign({}, ...parts, Object.keys(properties).length > 0 && { properties, required }, {
    allOf: undefined,
  });
}

export function optionsOf({ anyOf, oneOf }: Schema): Schema[] {
  return listed(anyOf ?? oneOf).map(flattened);
}

/** The fields of an object, or of any form of a union of objects. */
export function fieldsIn(schema: Schema): Record<string, Schema> {
  return Object.assign({}, ...optionsOf(schema).map(({ properties }) => properties), schema.properties);
}

export function takesText(field: Schema | undefined, depth = 0): boolean {
  const schema = flattened(field);
  const options = depth < 4 ? optionsOf(schema) : [];
  if (options.length > 0) return options.some((option) => takesText(option, depth + 1));
  return [schema.type ?? (schema.properties ? "object" : "string")].flat().includes("string");
}

/** The schema and all that is nested in it, each once, with its name if it is a field. */
export function* partsOf(root: Schema, name = "", seen = new Set<Schema>()): Generator<[string, Schema]> {
  if (seen.has(root)) return void (yield [name, {}]);
  seen.add(root);
  const schema = flattened(root);
  yield [name, schema];
  for (const [key, field] of Object.entries(schema.properties ?? {})) yield* partsOf(field, key, seen);
  for (const inner of [schema.items, ...listed(schema.anyOf ?? schema.oneOf)])
    if (inner) yield* partsOf(inner, "", seen);
}
