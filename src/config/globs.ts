import { posix } from "node:path";

/** `*` matches any run of characters, slashes included: a model's id can hold them. */
export function matchesGlob(text: string, glob: string): boolean {
  return glob.includes("*") ? posix.matchesGlob(text.replaceAll("/", ":"), glob.replaceAll("/", ":")) : text === glob;
}
