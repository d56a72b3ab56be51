import { join } from "node:path";
import type { StandInTool } from "../../../src/simulator/stand-in-tools.ts";
import type { Setup } from "../pi.ts";

// Large enough for strata-pi to hide, and small enough for stock pi's prompt to stay in the model's trained length.

function tool(name: string, description: string, fields: Record<string, string>): StandInTool {
  const properties = Object.fromEntries(
    Object.entries(fields).map(([field, about]) => [field, { type: "string", description: about }]),
  );
  return { name, description, parameters: { type: "object", properties, required: Object.keys(fields) } };
}

const TOOLS = [
  tool("get_weather", "Get the current weather in a city.", { city: "The city's name" }),
  tool("create_ticket", "Create a ticket in the issue tracker.", { title: "The ticket's title" }),
  tool("close_ticket", "Close a ticket in the issue tracker.", { ticket: "The ticket's id" }),
  tool("send_chat_message", "Send a message to a channel of the team chat.", {
    channel: "The channel's name",
    text: "The message",
  }),
  tool("restart_service", "Restart a service on the staging cluster.", { service: "The service's name" }),
  tool("query_database", "Run a read-only SQL query on the analytics database.", { sql: "The query" }),
  tool("list_calendar_events", "List the events in the team calendar for one day.", { date: "The day, as YYYY-MM-DD" }),
  tool("book_room", "Book a meeting room for one hour, if it is free at that time.", {
    room: "The room's name, as shown in the team calendar",
    start: "When the meeting starts, as an ISO 8601 date and time",
  }),
  tool("convert_currency", "Convert an amount of money into another currency, at today's exchange rate.", {
    amount: "The amount, as a decimal number",
    from: "The three-letter code of the amount's currency",
    to: "The three-letter code of the currency that is wanted",
  }),
  tool("set_feature_flag", "Turn a feature flag on or off for everyone who uses one environment.", {
    flag: "The flag's name, as shown in the dashboard",
    environment: "One of development, staging and production",
    state: "Either on or off",
  }),
  tool("translate_text", "Translate text into another language.", {
    text: "The text to translate",
    language: "The language to translate into",
  }),
];

const SKILLS = {
  "commit-messages": [
    "How this team writes commit messages. Use when asked for a commit message.",
    "Every commit message starts with the tag [ORCA], followed by a short sentence.",
  ],
  "branch-names": [
    "How this team names git branches. Use when asked to name a branch.",
    "Every branch name starts with heron/, followed by a few words joined by hyphens.",
  ],
  "release-process": [
    "How this team releases. Use for any question on when or how to release.",
    "Releases go out on Thursday only. They are approved by Marisol.",
  ],
  "on-call": [
    "What to do in an outage. Use for any question on incidents or whom to page.",
    "In an outage, page Thaddeus first. Then open an incident channel.",
  ],
  "code-review": [
    "How this team reviews code. Use when asked to review a change or a pull request.",
    "Check the tests first, then the names.",
  ],
  "database-migrations": [
    "How this team changes the database schema. Use when writing or running a migration.",
    "Every migration needs a way back.",
  ],
};

export async function writeCatalog(folder: string): Promise<Setup> {
  const skills = join(folder, "skills");
  for (const [name, [description, body]] of Object.entries(SKILLS))
    await Bun.write(
      join(skills, name, "SKILL.md"),
      `---\nname: ${name}\ndescription: ${description}\n---\n\n${body}\n`,
    );
  return { skills, tools: TOOLS };
}
