import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

/** From the second prompt on, appends the text of the project's INSTRUCTION file to the system prompt. */
export default function lateInstruction(pi: ExtensionAPI): void {
  let prompts = 0;
  pi.on("before_agent_start", async ({ systemPrompt }, { cwd }) => {
    if (++prompts === 1) return undefined;
    return { systemPrompt: `${systemPrompt}\n\n${await Bun.file(`${cwd}/INSTRUCTION`).text()}` };
  });
}
