import type { PiSession } from "./session.ts";

/** pi-subagents' list of the extensions that a session's children must load, in the form that its API keeps. */
const REQUIRED = Symbol.for("pi-subagents.required-child-extensions.v1");

interface Required {
  version: number;
  bySession: Map<string, readonly { id: string; path: string }[]>;
}

/**
 * pi-subagents loads pi as a library, so its children see neither the launch nor its flags. With this extension, each
 * has the provider, a session of its own on the server, the digest and `recall`.
 */
export function passToSubagents({ pi }: PiSession, extensionFile: string): void {
  const shared = globalThis as { [REQUIRED]?: Required };
  // After every `session_start`, in which another extension may register a list of its own.
  pi.on("resources_discover", (_event, ctx) => {
    shared[REQUIRED] ??= { version: 1, bySession: new Map() };
    const { version, bySession } = shared[REQUIRED];
    const id = ctx.sessionManager.getSessionId();
    const others = version === 1 ? (bySession.get(id) ?? []).filter((entry) => entry.id !== "strata-pi") : undefined;
    if (others) bySession.set(id, [...others, { id: "strata-pi", path: extensionFile }]);
  });
}
