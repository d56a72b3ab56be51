/** Every tuning value of the context core, with its reason. Shares are of the window unless they say otherwise. */
export const TUNING = {
  // Counting

  /** A chat template's marks around a message. */
  messageTokens: 6,
  /** The same around a call, and around each of its arguments. */
  callTokens: 14,
  argumentTokens: 7,
  /** A picture at pi's largest size, by Qwen's vision encoder. */
  imageTokens: 1300,
  /** Strata's instructions for calling tools. */
  toolBlockTokens: 220,
  /** Another model's tokenizer differs from our estimate by no more than this. Beyond it a count is of something else. */
  correction: { least: 0.6, most: 2.5 },
  /** A prompt is held back only if it is too large even when the estimate is this much too high. */
  estimateMargin: 0.1,

  /**
   * Long output gets `share` of the window, between `least` and `most` tokens. Source and diffs get `askedShare`. A result
   * within `slack` times that stays whole: one look-up would cost more than the cut saves.
   */
  outputLimit: { share: 0.04, least: 1300, most: 3000, slack: 1.3, askedShare: 0.3 },

  // When to compact

  /** A tool that has run this long will probably run much longer. Most calls end within a second. */
  slowToolMs: 2000,
  /**
   * A compaction is made while such a tool runs from these shares of the limit on. A short run will probably end before
   * the window is full, and its compaction is then free and keeps more.
   */
  slowToolShareOfLimit: { shortRun: 0.88, longRun: 0.78 },
  longRunMessages: 50,
  /** With less than this for the conversation, a compaction has no room for a digest beside one tool result. */
  smallestConversationTokens: 1500,
  /** Beside a large system prompt, the default threshold is this share of the room that is left. */
  thresholdShareOfRoom: 0.66,
  /** A compaction costs a re-read, so it must free this share of the conversation. */
  leastGainShare: 0.2,
  /** pi counts four characters to a token and sees no cuts. Its call to compact is followed from this share of the limit. */
  hostShareOfLimit: 0.88,
  /** Each recovery from an overflow starts from a truer count. More than this many means that nothing will fit. */
  recoveries: 3,
  /** The system prompt is worth a line to the user from this share on. */
  crowdedShare: 0.5,
  /** What stays of a result whose reading the user stopped. */
  abandonedTokens: 500,
  /** It is cut from this share of the threshold on: the next run would then compact the work before it. */
  abandonedShareOfThreshold: 0.75,

  // What a compaction keeps

  /** A margin under the limit, for the estimate. */
  fillShareOfLimit: 0.96,
  /** The prompt never falls below this: 12%, and a margin for the estimate. */
  leastShare: 0.13,
  /** Reading time spent on what is kept. Inside a run the user waits for it; after a run a warm-up mostly hides it. */
  keepSeconds: { waited: 4, hidden: 7 },
  /** What the model needs to carry on may take the prompt this far, past the default target. More would compact again soon. */
  mostShare: 0.55,
  /** Beside unread results, less is kept from this share of the room on, so that the next turns fit too. */
  keptShareOfRoom: 0.5,
  /** The latest messages' share of what is kept. They also get what the digest leaves. */
  tailShare: 0.3,
  /** The last reply stays whole up to this share of the room. */
  replyShare: 0.3,
  /** Unread results that cannot stay whole are cut to this share of their room, so that the next turn fits too. */
  cutUnreadShare: 0.6,
  smallestDigestTokens: 350,
  /** A message cut shorter than this says less than the digest does. */
  smallestPieceTokens: 90,

  /** The digest's sections, in the order in which they get room. */
  digest: {
    /** The request being worked on stays whole in this share of the digest's limit. */
    requestOfLimit: 0.85,
    /** One that has been answered stays whole in this share; beyond it, it is mostly a paste. */
    answeredRequest: 0.05,
    /** Five long recorded sessions together hold about 8,500 typed tokens, so this is seldom reached. */
    userWords: 0.15,
    focus: 0.05,
    /** An unattended run's remarks can be most of what the model knows. A finished run's matter less. */
    thread: 0.2,
    finishedThread: 0.03,
    instructions: 0.15,
    /** No section takes more than this of what is left. */
    ofWhatIsLeft: 0.75,
    /** The working set gets this share of the room that is still worth its time, which is at least `leastWorkingSet`. */
    workingSetOfSpare: 0.8,
    leastWorkingSet: 0.06,
    /** The names that files out of view define. */
    outlines: 0.012,
    /** Errors, files and commands. */
    leastFacts: 0.015,
    mostFacts: 0.03,
    /** Requests such as "now do 3" point back past the last answer. A list of recommendations takes 400 to 700 tokens. */
    earlierAnswers: 0.03,
    earlierAnswerTokens: 1000,
    mostEarlierAnswers: 6,
    smallestAnswerTokens: 120,
    /** Of the digest. Few listed names are used before a tool shows them again. */
    index: 0.14,
    /** How far back the digest looks, so that its cost does not grow with the history. */
    recentItems: 3000,
    recentCalls: 300,
    indexedItems: 1000,
    mostFiles: 30,
  },
  /** All pins together. */
  pinShare: 0.2,
  /** The most that the summary of a branch takes, which the user has chosen to leave. */
  branchSummaryShare: 0.08,
  /** A file belongs to the working set for this many calls after it was last touched. */
  workingSetAge: { edited: 200, read: 100 },

  // Reading ahead

  /** Long enough for a prompt that is already on its way to arrive first, and make the warm-up needless. */
  warmUpDelayMs: 60,
  /** A warm-up paid if the next turn found this share of it. */
  warmUpPaidShare: 0.8,
  /** The first miss may come from another extension's change that we had not seen yet. */
  missesToStop: 2,
  /** A miss below this costs under two seconds, and is not worth a line. */
  noticeableMissTokens: 3000,

  // Changes by other extensions

  /** A change goes into the head at once when reading the whole prompt takes less than this. */
  cheapRereadSeconds: 2.5,
  /** And when the notes would take more than about a tenth of the window. */
  noteCharsPerWindowToken: 0.4,

  // Requests

  /** A reply needs this much room to be of use. Strata, too, refuses less. */
  smallestCapTokens: 1024,
  /** Left alone, thinking may take three quarters of the cap, and a summary is then cut short. */
  summaryThinkingTokens: 1024,
  /** A page of `recall`: at most this, and a fourteenth of a small window. */
  recallPage: { chars: 8000, charsPerWindowToken: 0.25 },
} as const;
