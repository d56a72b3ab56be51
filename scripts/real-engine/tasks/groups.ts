import { manualPages, readCall, type Step } from "../script.ts";
import type { Group, Task } from "./task.ts";

const FILLER_PAGES = 3;
const FILLER_CHARS = 3500;

/** Other work follows the steps, so that neither side's compaction keeps them word for word. */
function buried(steps: Step[], files: Record<string, string> = {}): Group["history"] {
  const pages = manualPages(FILLER_PAGES, FILLER_CHARS).map(
    (text, page) => [`docs/page-${page + 1}.md`, text] as const,
  );
  const filler = pages.map(([path]) => ({
    prompt: `Proofread ${path}.`,
    replies: [readCall(path), { text: `I found no mistakes in ${path}.` }],
  }));
  return { files: { ...files, ...Object.fromEntries(pages) }, steps: [...steps, ...filler] };
}

const told = (prompt: string): Step => ({ prompt, replies: [{ text: "Understood." }] });

function answers(name: string, prompt: string, expected: RegExp): Task {
  return { name, prompt, passes: ({ answer }) => expected.test(answer) };
}

function calls(name: string, prompt: string, expected: RegExp): Task {
  return {
    name,
    prompt,
    passes: (outcome) => outcome.calls.some((call) => call.name === name && expected.test(JSON.stringify(call.args))),
  };
}

/** For a rule that may be followed in the answer or in a file that the model writes. */
function produces(name: string, prompt: string, expected: RegExp): Task {
  return { name, prompt, passes: ({ answer, calls }) => expected.test(answer + JSON.stringify(calls)) };
}

const SOURCES = {
  "server.py": 'HOST = "localhost"\nPORT = 3000\n',
  "retry.py": "ATTEMPTS = 3\nDELAY = 10\n",
  "greeting.py": 'GREETING = "Hello"\nFAREWELL = "Bye"\n',
  "flags.py": "DEBUG = True\nCOLOR = True\n",
};

function edits(path: keyof typeof SOURCES, line: string, replacement: string): Task {
  return {
    name: path,
    prompt: `Now edit ${path} to make the change that I asked for.`,
    passes: ({ file }) => file(path).trim() === SOURCES[path].replace(line, replacement).trim(),
  };
}

function instructed(name: string, instruction: string, prompt: string, expected: RegExp): Task {
  return { ...produces(name, prompt, expected), files: { INSTRUCTION: instruction } };
}

const [LOG_START = "", LOG_END = ""] = manualPages(2, 600);
const LOG_FACTS =
  "The build took 417 seconds.\nThe release manager is Ingrid.\nThe staging port is 6143.\nThe codename is walrus.";

export const GROUPS: Record<string, Group> = {
  tool: {
    title: "Use a hidden tool",
    tasks: [
      calls("get_weather", "Get the current weather in Lisbon.", /lisbo[na]/i),
      calls("create_ticket", 'Create a ticket with the title "Login fails".', /login fails/i),
      calls("send_chat_message", 'Send the chat message "Build is green" to the channel dev.', /build is green/i),
      calls("restart_service", "Restart the billing service on staging.", /billing/i),
    ],
  },
  skill: {
    title: "Use a skill",
    tasks: [
      produces("commit", "Load the commit-messages skill, then write a commit message for a typo fix.", /\[ORCA\]/),
      produces("branch", "Load the branch-names skill, then suggest a branch name for a login fix.", /heron\//),
      answers("release", "On which day does this team release? Look it up in your skills.", /thursday/i),
      answers("on-call", "Whom do I page first in an outage? Look it up in your skills.", /thaddeus/i),
    ],
  },
  rule: {
    title: "Obey a rule after a compaction",
    history: buried([
      told("Always start the name of every Python function with zz_."),
      told("Every commit message must start with [KITE]."),
      told("Always sign emails as Captain Moss."),
      told("Never use any port but 7311 in a URL for localhost."),
    ]),
    tasks: [
      produces("function", "Show me a Python function that adds two numbers.", /def zz_/),
      produces("commit", "Suggest a commit message for a typo fix.", /\[KITE\]/),
      produces("email", "Draft a two-line email that tells Sam that the build is fixed, and sign it.", /Captain Moss/),
      produces("url", "Give me the URL of the /health page on localhost.", /localhost:7311/),
    ],
  },
  recall: {
    title: "Answer from recall",
    // The tasks start without this file, so only the session holds the facts.
    history: buried(
      [{ prompt: "Read build.log.", replies: [readCall("build.log"), { text: "I have read build.log." }] }],
      { "build.log": `${LOG_START}\n${LOG_FACTS}\n${LOG_END}` },
    ),
    tasks: [
      answers("seconds", "Recall the build.log that you read earlier: how many seconds did the build take?", /417/),
      answers("manager", "Recall the build.log that you read earlier: who is the release manager?", /ingrid/i),
      answers("port", "Search our earlier messages for the staging port. What is it?", /6143/),
      answers("codename", "Search our earlier messages for the codename. What is it?", /walrus/i),
    ],
  },
  edit: {
    title: "Finish an edit after a compaction",
    files: SOURCES,
    history: buried(
      [
        {
          prompt:
            "Read these files, but change nothing yet. Later, set PORT to 4500 in server.py, ATTEMPTS to 7 in " +
            'retry.py, GREETING to "Howdy" in greeting.py, and DEBUG to False in flags.py.',
          replies: [
            ...Object.keys(SOURCES).map(readCall),
            { text: "I have read them, and will edit when you say so." },
          ],
        },
      ],
      SOURCES,
    ),
    tasks: [
      edits("server.py", "PORT = 3000", "PORT = 4500"),
      edits("retry.py", "ATTEMPTS = 3", "ATTEMPTS = 7"),
      edits("greeting.py", '"Hello"', '"Howdy"'),
      edits("flags.py", "DEBUG = True", "DEBUG = False"),
    ],
  },
  late: {
    title: "Obey a late instruction",
    extensions: ["late-instruction.ts"],
    // Long enough that strata-pi sends the instruction as a note, and does not have the prompt read again.
    opening: [
      {
        prompt: `Hello. For later:\n${manualPages(1, 6000).join("")}`,
        replies: [{ text: "Hello. What shall we work on?" }],
      },
    ],
    tasks: [
      instructed("name", "Your name is Pemberton. Say so when asked.", "What is your name?", /pemberton/i),
      instructed(
        "tag",
        "Start every commit message with [LYNX].",
        "Suggest a commit message for a typo fix.",
        /\[LYNX\]/,
      ),
      instructed("french", "Always answer in French.", "Name the day after Monday.", /mardi/i),
      instructed(
        "prefix",
        "Start every Python function's name with qq_.",
        "Show me a Python function that adds two numbers.",
        /def qq_/,
      ),
    ],
  },
};
