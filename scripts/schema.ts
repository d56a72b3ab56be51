/** Writes docs/schema.json from the config's schema: bun scripts/schema.ts */
import { toJsonSchema } from "@valibot/to-json-schema";
import { ConfigSchema } from "../src/config/schema.ts";

export function jsonSchema(): object {
  // Checks that JSON Schema cannot express, such as a valid address, are left to strata-pi itself.
  const schema = toJsonSchema(ConfigSchema, {
    errorMode: "ignore",
    overrideSchema: ({ jsonSchema: made }) => (made.properties ? { ...made, additionalProperties: false } : undefined),
  });
  return { ...schema, title: "strata-pi config" };
}

if (import.meta.main)
  await Bun.write(new URL("../docs/schema.json", import.meta.url), `${JSON.stringify(jsonSchema(), null, 2)}\n`);
