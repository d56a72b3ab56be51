// bun enter.ts FOLDER SCRIPT ARGS...: runs SCRIPT in FOLDER.
//
// Started in a project, Bun obeys that project's files: it runs bunfig.toml's preload, loads .env, and resolves even
// its entry file through the `paths` of tsconfig.json. So it starts in our own folder, and only then moves in.
const [folder = ".", script = ""] = process.argv.splice(2, 2);
process.argv[1] = script;
process.chdir(folder);

// A supervisor that is killed outright cannot pass that on, and pi would go on working unseen.
const supervisor = process.ppid;
if (process.env.STRATA_PI_SUPERVISOR === String(supervisor))
  setInterval(() => process.ppid === supervisor || process.kill(process.pid, "SIGTERM"), 250).unref();

await import(script);

export {};
