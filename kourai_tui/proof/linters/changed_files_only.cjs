// Loaded into every Node process of a lint script. It tells ESLint to pass over what did not change.
// Naming the changed files instead would make it check some that the script leaves out.

const fs = require("fs");
const path = require("path");

const { folder, changed } = JSON.parse(process.env.KOURAI_CHANGED);
const PLAIN_NAME = /^[\w.@-]+$/;

function unchanged(within, wanted) {
  return fs.readdirSync(within || ".", { withFileTypes: true }).flatMap((entry) => {
    const name = within + entry.name;
    if (wanted.some((file) => file.startsWith(`${name}/`))) return unchanged(`${name}/`, wanted);
    // In the older format of settings, a pattern without a slash holds in every folder.
    const isWanted = wanted.some((file) => file === name || file.split("/").includes(name));
    if (isWanted || !PLAIN_NAME.test(entry.name)) return [];
    return entry.isDirectory() ? `${name}/**` : name;
  });
}

const isEslint = /^eslint(\.js)?$/.test(path.basename(process.argv[1] || ""));
if (isEslint && process.cwd() === fs.realpathSync(folder) && !process.argv.includes("--")) {
  // ESLint warns of a file that it is both given and told to pass over.
  const named = process.argv.slice(2).map((word) => path.relative(".", word));
  const files = named.filter((name) => fs.existsSync(name) && fs.statSync(name).isFile());
  const patterns = unchanged("", [...changed, ...files]);
  process.argv.push("--no-error-on-unmatched-pattern");
  process.argv.push(...patterns.map((pattern) => `--ignore-pattern=${pattern}`));
}
