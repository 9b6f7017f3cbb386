"""What the writer of blind tests sees of a file. Whatever has "secret" in it is the change."""

import pytest

from kourai_tui.proof.blind.outline import Detail, outline
from kourai_tui.proof.shape import source_of

PYTHON = '''\
import secret_library

LIMIT = 10
RATES = {"secret": 1}
secret_step()
_SECRET = 1
if secret():
    def legacy(a):  #
        # secret
        return a
    class Lock:
        def hold(self): return secret()


class Cart:
    """A basket."""

    size: int = 0

    def __init__(self, owner):
        self.owner = owner

    def total(self, tax=0):  # secret
        """The sum."""
        return secret(tax)

    def fresh(self):
        """How the secret works."""

    def empty(self):
        self.items = []

    def _secret(self):
        return 1
'''
JAVASCRIPT = """\
import { secret } from "./secret.js";
const PATTERN = /secret/;
/** The sum. */
export const total = (prices) => secret(prices);
// a secret
export class Cart {
  size = "secret";
  constructor(owner) {
    this.owner = owner;
  }
  add(item) {
    return item.secret;
  }
}
app.get("/secret", (request) => secret(request));
export const quote = wrap(async (request) => {
  if (request.secret) return send("secret", { onError: (error) => secret(error) });
}, "secret");
export default function (price) {
  return price.secret;
}
module.exports = { total, Cart };
"""
WRAPPED = """\
(function (root) {
  secret();
  function total(prices) {
    return secret(prices);
  }
})(this);
"""
GO = """\
package cart

import "secret"

var ErrFull = secret.New()
var secretCount = 1

type Cart struct {
\tSize int // a secret
}

// Total is the sum.
func (c *Cart) Total(tax int) int {
\treturn secret.Of(tax)
}

func secretHelper() {}
"""
RUST = """\
use secret::thing;
pub use inner::Cart;
pub const LIMIT: u32 = secret();
macro_rules! secret { () => {} }

pub trait Priced {
    /// The sum.
    fn total(&self) -> u32 {
        secret()
    }
}

fn secret() -> u32 { 1 }

#[cfg(test)]
mod tests {
    #[test]
    fn secret_test() {}
}
"""


def outline_of(path, code, detail):
    rows = code.splitlines()
    old = "\n".join(row for row in rows if "secret" not in row.lower())
    touched = [number for number, row in enumerate(rows, 1) if "secret" in row.lower()]
    return outline(source_of(path, code.encode()), old.encode(), touched, detail)


@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("path", "code", "shown"),
    [
        ("a.py", PYTHON, ["LIMIT = 10", "RATES = ...", "A basket.", "tax=0): ", "The sum."]),
        ("a.js", JAVASCRIPT, ["The sum.", "(prices) => ...", "add(item) ...", "{ total, Cart }"]),
        ("a.js", JAVASCRIPT, ["export const quote = ...", "export default function (price) ..."]),
        (
            "a.js",
            "const all = new Set()" + ".add(function one() { secret() })" * 400,
            ["all = ..."],
        ),
        ("a.js", WRAPPED, ["function total(prices) ..."]),
        ("a.go", GO, ["package cart", "ErrFull = ...", "Size int", "the sum.", "(tax int) int"]),
        ("a.rs", RUST, ["pub use inner::Cart;", "LIMIT: u32 = ...", "The sum.", "fn total(&self)"]),
    ],
)
def test_names_and_old_docs_are_shown_and_nothing_of_the_change(path, code, shown, line_ending):
    code = code.replace("\n", line_ending)
    whole = outline_of(path, code, Detail.ALL_DOCS)
    assert [each for each in shown if each not in whole] == []
    for detail in Detail:
        assert "secret" not in outline_of(path, code, detail).lower()


def test_the_least_detail_keeps_what_changed_and_how_to_build_its_object():
    assert outline_of("a.py", PYTHON, Detail.CHANGED).split("\n") == [
        "RATES = ...",
        "def legacy(a): ...",
        "Lock.hold: def hold(self): ...",
        "class Cart:",
        "    size: int = 0",
        "    def __init__(self, owner): ...",
        "    def total(self, tax=0): ...",
        "    def fresh(self): ...",
    ]
