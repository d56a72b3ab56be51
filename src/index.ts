import type { UserConfig } from "./config/schema.ts";

export type { UserConfig };

/** Gives a `strata-pi.config.ts` its types. */
export function defineConfig(config: UserConfig): UserConfig {
  return config;
}
