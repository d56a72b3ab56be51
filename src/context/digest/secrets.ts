import { proseOf } from "../messages.ts";
import { type Action, commandOf, fileOf } from "./actions.ts";

/** A digest is sent again and again, and stored. A credential that was printed once stays out of it. */

export const REDACTED = "[credential left out]";

const NAME = String.raw`[\w.-]{0,40}(?:secret|token|passw(?:or)?d|passphrase|pwd|pass|credentials?|auth|(?:api|access|private|secret|signing|license|_)[_-]?key)(?![a-z])[\w.-]{0,30}`;
/** Each ends in the credential itself, as its last group or as the whole match. */
const FORMS = [
  /-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)/g,
  /\b(?:[sr]k[-_](?=[\w-]*\d)[\w-]{12,}|gh[pousr]_\w{16,}|github_pat_\w{20,}|glpat-[\w-]{16,}|xox[abprs]-[\w-]{10,}|(?:AKIA|ASIA)[A-Z\d]{16}|AIza[\w-]{30,}|(?:npm|hf)_[A-Za-z\d]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})/g,
  /\b(?:Bearer|Basic) ((?=[\w.~+/=-]*\d)[\w.~+/=-]{12,})/g,
  /:\/\/[^\s:/@]{0,60}:([^\s@/$]{3,200})@/g,
  /--(?:password|token|api-key|secret)[= ]([^\s"'$-][^\s"']{5,})/g,
  // In an environment file any value counts. In code only one that looks like a literal key does.
  new RegExp(
    String.raw`(?<![\w.-])(?=[A-Z\d_]+=)${NAME.replace("(?![a-z])", "").toUpperCase().replaceAll("\\W", "\\w")}=["']?(?!\d+\b|true|false)([^\s"'$][^\s"']{3,})`,
    "g",
  ),
  new RegExp(
    String.raw`(?<![\w.-])${NAME}\\?["']? ?[:=] ?\\?["']?((?=[\w+/=!@#%-]*\d)(?=[\w+/=!@#%-]*[a-z])[\w+/=!@#%-]{8,})(?![\w.(<])`,
    "gi",
  ),
];

const SECRET_FILE =
  /(?:^|[\s/\\"'])(?:[\w-]*\.env(?:\.(?!example|sample)\w+)?|\.(?:netrc|npmrc|pypirc|pgpass)|id_(?:rsa|ed25519|ecdsa)|(?:secrets?|credentials?|auth|token)(?:\.(?:json|ya?ml|toml|txt|ini))?|[\w-]+\.(?:pem|key))(?=$|[\s"'])/i;
const PRINTS_SECRETS =
  /\b(?:printenv|auth token|get-token|print-access-token|get-login-password|get-secret)\b|^\s*env\b(?! \w+=)|echo "?\$\{?\w*(?:KEY|TOKEN|SECRET|PASS)/;

export function isSecretFile(path: string): boolean {
  return SECRET_FILE.test(path);
}

/** Whether the action's output is likely to be credentials, whatever they look like. */
export function showsSecrets(action: Action): boolean {
  const command = commandOf(action);
  if (!command) return isSecretFile(fileOf(action)?.path ?? "");
  return (
    PRINTS_SECRETS.test(command) ||
    (/\b(?:cat|grep|head|tail|less|type|sed|Get-Content)\b/.test(command) &&
      /[./]/.test(SECRET_FILE.exec(command)?.[0] ?? ""))
  );
}

function credentialsIn(text: string): string[] {
  return FORMS.flatMap((form) => [...text.matchAll(form)].map((match) => match.at(-1) as string));
}

/** Takes out what looks like a credential, and what `actions` printed as one, wherever it turns up again. */
export function redactorFor(actions: Action[]): (text: string) => string {
  const printed = actions.filter(showsSecrets).flatMap(({ result }) => {
    const output = result ? (result.message.output ?? proseOf(result.message)).slice(0, 50_000) : "";
    const bare =
      output.match(/(?<=^|[=:] ?["']?)(?=[\w+/=-]*\d)(?=[\w+/=-]*[A-Za-z])[\w+=-][\w+/=-]{15,}(?=["',]*$)/gm) ?? [];
    return [...credentialsIn(output).filter((value) => value.length >= 8 || /\d/.test(value)), ...bare];
  });
  const known = [...new Set(printed)].sort((a, b) => b.length - a.length);
  return (text) =>
    FORMS.reduce(
      (rest, form) =>
        rest.replace(form, (match, value) =>
          typeof value === "string"
            ? match.replace(value, () => (/^\[credential|\.\.\.$|^<.*>$/.test(value) ? value : REDACTED))
            : REDACTED,
        ),
      known.reduce((rest, value) => rest.replaceAll(value, REDACTED), text),
    );
}
