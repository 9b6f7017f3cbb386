"""Tool calls that a model printed as text."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kourai_tui.providers.textcalls import split_calls

CALL = '{"name": "read", "arguments": {"path": "a"}}'


@pytest.mark.parametrize(
    "text",
    [
        CALL,
        f"Sure.\n```json\n{CALL}\n```",
        f"<tool_call>\n{CALL}\n</tool_call>",
        f"[TOOL_CALLS][{CALL}]",
        '[TOOL_CALLS]read[ARGS]{"path": "a"}',
        '<|python_tag|>{"name": "read", "parameters": {"path": "a"}}',
        '{"type": "function", "function": {"name": "read", "arguments": "{\\"path\\": \\"a\\"}"}}',
        '<function=read>{"path": "a"}</function>',
        "<tool_call>\n<function=read>\n<parameter=path>\na\n</parameter>\n</function>",
        '<invoke name="read">\n<parameter name="path">a</parameter>\n</invoke>',
    ],
)
def test_each_common_form_is_read(text):
    found = split_calls(f"{text}\n{text}", ["read"])[1]
    assert [(c.name, json.loads(c.arguments)) for c in found] == [("read", {"path": "a"})] * 2
    assert found[0].id != found[1].id


@pytest.mark.parametrize(
    "text",
    [
        "I will read the file.",
        '{"name": "read", "version": "1.0"}',
        '{"name": "other", "arguments": {}}',
        '{"name": "read", "description": "Reads.", "parameters": {}}',
        '{"name": ["read"], "arguments": {}}',
        '{"name":' * 5000,
    ],
    ids=lambda text: text[:30],
)
def test_other_text_is_not_a_call(text):
    assert split_calls(text, ["read"])[1] == ()


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "read", "arguments": {"path": "a',
        "<function=read><parameter=path>a</parameter><parameter=limit>1",
    ],
)
def test_a_cut_off_call_is_not_repaired(text):
    (found,) = split_calls(text, ["read"])[1]
    with pytest.raises(json.JSONDecodeError):
        json.loads(found.arguments)


@pytest.mark.slow
@given(st.lists(st.sampled_from([CALL, "</tool_call>", "<function=read>", '"', "}", "\n"])))
def test_markup_inside_an_argument_stays_in_it(pieces):
    arguments = {"content": "".join(pieces)}
    text = f"<tool_call>{json.dumps({'name': 'write', 'arguments': arguments})}</tool_call>"
    (found,) = split_calls(text, ["read", "write"])[1]
    assert json.loads(found.arguments) == arguments
