// bun --cwd=/ enter.ts FOLDER SCRIPT ARGS...: runs SCRIPT in FOLDER.
//
// Started in a project, Bun obeys that project's files: it runs bunfig.toml's preload, loads .env, and resolves even
// its entry file through the `paths` of tsconfig.json. So it starts elsewhere, and only then moves in.
const [folder = ".", script = ""] = process.argv.splice(2, 2);
process.argv[1] = script;
process.chdir(folder);
await import(script);

export {};
