import picomatch from "picomatch/posix";

/** `*` matches any run of characters, slashes included. */
export function matchesGlob(text: string, glob: string): boolean {
  return glob.includes("*") ? picomatch.isMatch(text, glob, { bash: true }) : text === glob;
}
