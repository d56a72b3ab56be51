/** A warning is worth knowing; only a failure makes the set-up unhealthy. */
export interface Finding {
  check: string;
  status: "ok" | "warn" | "fail";
  detail: string;
  remedy?: string;
}

export const ok = (check: string, detail: string): Finding => ({ check, status: "ok", detail });
export const warn = (check: string, detail: string, remedy: string): Finding => ({
  check,
  status: "warn",
  detail,
  remedy,
});
export const fail = (check: string, detail: string, remedy: string): Finding => ({
  check,
  status: "fail",
  detail,
  remedy,
});

/** Our messages give the cause in their first sentence, and the remedy after it. */
export function failWith(check: string, message: string): Finding {
  const [, cause = message, remedy] = /^(.*?\.) ([A-Z].*)$/s.exec(message) ?? [];
  return fail(check, cause, remedy ?? "Correct it, and run doctor again.");
}
