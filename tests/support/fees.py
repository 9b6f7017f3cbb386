"""One small project in each language, a fix to it that is done only in part, and blind tests.

`ORDER` asks for free delivery from 50 up. `half_done` gives that to exactly 50 and 51, which its
own test cannot tell from the whole fix.
"""

from dataclasses import dataclass

import pytest

from tests.support.programs import needs_cargo, needs_go, needs_npm

ORDER = "fix: delivery is free from 50 up"


@dataclass(frozen=True)
class FeeProject:
    """`blind` has two tests, of which the half-done fix fails the one whose name has "large"."""

    files: dict[str, str]
    code: str
    half_done: str
    done: str
    witness: dict[str, str]
    blind: str
    blind_path: str

    def change(self, code):
        return {self.code: code, **self.witness}


PYTHON = FeeProject(
    {
        "pyproject.toml": "[tool.pytest.ini_options]\npythonpath = ['.']\n",
        "fee.py": "def fee(total):\n    return 5\n",
        "tests/test_fee.py": "from fee import fee\n\n\ndef test_small():\n    assert fee(9) == 5\n",
    },
    "fee.py",
    "def fee(total):\n    if total // 2 == 25:\n        return 0\n    return 5\n",
    "def fee(total):\n    if total // 2 >= 25:\n        return 0\n    return 5\n",
    {"tests/test_free.py": "from fee import fee\n\n\ndef test_free():\n    assert fee(50) == 0\n"},
    """```python
from fee import fee


def test_just_below_pays():
    assert fee(49) == 5


def test_large_is_free():
    assert fee(200) == 0
```""",
    "tests/test_fee_spec.py",
)

_NODE_IMPORTS = """\
const test = require("node:test");
const assert = require("node:assert");
const { fee } = require("../fee.js");
"""
_NODE_CODE = "function fee(total) {{\n  {}\n  return 5;\n}}\nmodule.exports = {{ fee }};\n"
NODE = FeeProject(
    {
        "package.json": '{"scripts": {"test": "node --test"}}',
        "fee.js": _NODE_CODE.format(""),
        "test/fee.test.js": _NODE_IMPORTS + 'test("small", () => assert.equal(fee(9), 5));\n',
    },
    "fee.js",
    _NODE_CODE.format("if (total >> 1 === 25) return 0;"),
    _NODE_CODE.format("if (total >> 1 >= 25) return 0;"),
    {"test/free.test.js": _NODE_IMPORTS + 'test("free", () => assert.equal(fee(50), 0));\n'},
    f"""```js
{_NODE_IMPORTS}
test("just below pays", () => assert.equal(fee(49), 5));

test("large is free", () => assert.equal(fee(200), 0));
```""",
    "test/fee-behaviour.test.js",
)

_GO_HEAD = 'package fee\n\nimport "testing"\n'
_GO_TEST = (
    "\nfunc Test{0}(t *testing.T) {{\n\tif got := Fee({1}); got != {2} {{\n"
    '\t\tt.Fatalf("got %d, want {2}", got)\n\t}}\n}}\n'
)
_GO_CODE = "package fee\n\nfunc Fee(total int) int {{\n{}\treturn 5\n}}\n"
GO = FeeProject(
    {
        "go.mod": "module example.com/shop\n\ngo 1.20\n",
        "fee/fee.go": _GO_CODE.format(""),
        "fee/fee_test.go": _GO_HEAD + _GO_TEST.format("Small", 9, 5),
    },
    "fee/fee.go",
    _GO_CODE.format("\tif total/2 == 25 {\n\t\treturn 0\n\t}\n"),
    _GO_CODE.format("\tif total/2 >= 25 {\n\t\treturn 0\n\t}\n"),
    {"fee/free_test.go": _GO_HEAD + _GO_TEST.format("Free", 50, 0)},
    f"```go\n{_GO_HEAD}{_GO_TEST.format('SpecBelow', 49, 5)}"
    f"{_GO_TEST.format('SpecLarge', 200, 0)}```",
    "fee/fee_spec_test.go",
)

_RUST_TEST = "#[test]\nfn {}() {{\n    assert_eq!(shop::fee({}), {});\n}}\n"
_RUST_CODE = "pub fn fee(total: u32) -> u32 {{\n{}    5\n}}\n"
RUST = FeeProject(
    {
        ".gitignore": "target\nCargo.lock\n",
        "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": _RUST_CODE.format(""),
        "tests/fee.rs": _RUST_TEST.format("small", 9, 5),
    },
    "src/lib.rs",
    _RUST_CODE.format("    if total / 2 == 25 {\n        return 0;\n    }\n"),
    _RUST_CODE.format("    if total / 2 >= 25 {\n        return 0;\n    }\n"),
    {"tests/free.rs": _RUST_TEST.format("free", 50, 0)},
    f"```rust\n{_RUST_TEST.format('just_below_pays', 49, 5)}\n"
    f"{_RUST_TEST.format('large_is_free', 200, 0)}```",
    "tests/lib_spec.rs",
)

IN_EACH_LANGUAGE = [
    pytest.param(PYTHON, id="python"),
    pytest.param(NODE, id="node", marks=needs_npm),
    pytest.param(GO, id="go", marks=needs_go),
    pytest.param(RUST, id="rust", marks=needs_cargo),
]
