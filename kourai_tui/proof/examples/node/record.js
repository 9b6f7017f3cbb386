// Appended to a changed file, to record the calls of its functions. ../javascript.py fills in
// the three words in capitals that are not declared here. Nothing here may disturb a test.
function __kouraiNote(facts, given, receivers = []) {
  const MOST_TRIES = 1500;
  const ROOM = 400;
  const state = __kouraiNote;
  const write = (row) => {
    const line = JSON.stringify(row) + "\n";
    if (state.written.has(line)) return;
    state.written.add(line);
    // `appendFileSync` would read whatever a test puts on `Object.prototype`.
    const { openSync, writeSync, closeSync } = FILES;
    const out = openSync(OUT, "a");
    writeSync(out, line);
    closeSync(out);
  };
  try {
    state.written = state.written || new Set();
    state.tries = state.tries || new Map();
    const tries = (state.tries.get(facts.name) || 0) + 1;
    state.tries.set(facts.name, tries);
    if (tries > MOST_TRIES) return;

    const reading = { room: ROOM, receiver: receivers[0] };
    const values = receivers.concat(Array.from(given));
    const items = values.map((value) => __kouraiDescribe(value, reading));
    const row = {
      name: facts.name.replace(/^(module\.)?exports\.|prototype\./g, ""),
      is_entry: facts.is_entry,
      passing: values.map((_, index) => (index < receivers.length ? "self" : "position")),
      arguments: { kind: "call", keys: values.map(() => ""), items },
      source: { path: SOURCE, expression: facts.name, items },
    };
    const storable = reading.isLossy ? null : row;
    if (facts.is_entry) state.entry = storable;
    if (facts.target === null) return;
    write({ target: facts.target, is_own: true, ...storable });
    if (!facts.is_entry && state.entry) write({ target: facts.target, is_own: false, ...state.entry });
  } catch (error) {
    // The call goes unrecorded.
  }
}
