// Loaded into every Node process of a test script that names no runner, such as `ts-scripts test`.
// It has the runner that such a wrapper starts report each test.

const Module = require("module");

const { reporters, judges } = JSON.parse(process.env.KOURAI_WRAPPED);
const program = require("path")
  .basename(process.argv[1] || "")
  .replace(/^_|\.[cm]?js$/g, "");

// What the runner or its tests start is left as it is.
function leaveTheRestAlone() {
  process.env.KOURAI_WRAPPED = JSON.stringify({ reporters: {}, judges: [] });
}

// Some wrappers, such as tsdx, run Jest within their own process.
function watchForJest() {
  const load = Module._load;
  Module._load = function (name) {
    const loaded = load.apply(this, arguments);
    if (name !== "jest") return loaded;
    const run = (words = process.argv.slice(2), ...rest) => {
      leaveTheRestAlone();
      return loaded.run([...words, ...reporters.jest], ...rest);
    };
    return { ...loaded, run };
  };
}

// Others start Node's own runner, perhaps with a reporter that names no test's result.
function watchForNodesRunner() {
  const children = require("child_process");
  for (const name of ["spawn", "spawnSync"]) {
    const start = children[name];
    children[name] = function (command, words, ...rest) {
      const isRunner = /(^|\/)node$/.test(command) && words?.includes?.("--test");
      return start.call(this, command, isRunner ? reportingInTap(words) : words, ...rest);
    };
  }
  Module.syncBuiltinESMExports();
}

function reportingInTap(words) {
  const isOption = (word) => /^--test-reporter(-destination)?(=|$)/.test(word);
  const isItsValue = (before = "") => isOption(before) && !before.includes("=");
  const others = words.filter((word, at) => !isOption(word) && !isItsValue(words[at - 1]));
  return ["--test-reporter=tap", ...others];
}

if (judges.includes(program)) {
  process.exit(0);
}
if (Object.hasOwn(reporters, program)) {
  const isRepeated = (word) => word === "--run" && process.argv.includes(word); // Vitest refuses it
  process.argv.push(...reporters[program].filter((word) => !isRepeated(word)));
  leaveTheRestAlone();
} else if (reporters.jest) {
  watchForJest();
  if (!process.env.NODE_TEST_CONTEXT) watchForNodesRunner();
}
