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

if (judges.includes(program)) {
  process.exit(0);
}
if (Object.hasOwn(reporters, program)) {
  const isRepeated = (word) => word === "--run" && process.argv.includes(word); // Vitest refuses it
  process.argv.push(...reporters[program].filter((word) => !isRepeated(word)));
  leaveTheRestAlone();
} else if (reporters.jest) {
  watchForJest();
}
