// Has Mocha print TAP. Its own TAP reporter writes to whatever `process.stdout` is at the time,
// and so into the stand-in of any test that checks what a program prints.

const { inspect } = require("util");

const write = process.stdout.write.bind(process.stdout);

function onOneLine(value) {
  return inspect(value, { breakLength: Infinity, compact: true, depth: 6 });
}

function described(error) {
  const rows = [error.message, error.stack];
  if (error.showDiff !== false && error.expected !== undefined && "actual" in error) {
    rows.push(`expected: ${onOneLine(error.expected)}`, `actual: ${onOneLine(error.actual)}`);
  }
  return rows.filter(Boolean).join("\n").replace(/^/gm, "  ");
}

module.exports = function Reporter(runner) {
  let count = 0;
  function report(result, test, rest) {
    count += 1;
    write(`${result} ${count} ${test.fullTitle().replace(/#/g, "")}${rest}\n`);
  }
  runner.on("pass", (test) => report("ok", test, ""));
  runner.on("pending", (test) => report("ok", test, " # SKIP"));
  runner.on("fail", (test, error) => report("not ok", test, `\n${described(error)}`));
};
