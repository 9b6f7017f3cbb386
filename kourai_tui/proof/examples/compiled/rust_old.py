"""Puts a crate's old code into its new files, so that a switch chooses between them at run time.

Each edited function begins with its old body. The old helpers and constants that those need stand
at the end of their files, under another name where theirs is taken.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from kourai_tui.proof.examples.compiled import callers, rust_items
from kourai_tui.proof.examples.compiled.callers import Definition
from kourai_tui.proof.examples.compiled.harness import CannotCompareError
from kourai_tui.proof.examples.compiled.rust_items import HELPER, attributes, field, scope_of
from kourai_tui.proof.languages.language import Splice, descendants, insertion, spliced, text
from kourai_tui.proof.languages.source import Function

if TYPE_CHECKING:
    from tree_sitter import Node

_VALUES = ("const_item", "static_item")
_IMPORT = "use_declaration"
_CAN_BE_KEPT = (*_VALUES, "function_item", _IMPORT)
_SUFFIX = "_kourai_old"
_STANDARD = re.compile(r"(::)?(std|core|alloc)::")


class OldCode:
    """The old code's place in the new.

    Attributes:
        switched: The new functions that get an old body, each with the old definition.
    """

    def __init__(self, before: Sequence[Definition], after: Sequence[Definition]) -> None:
        self._before = before
        self._after = after
        self._files = {each.source.path: each.source for each in after}
        lost = [each for each in callers.lacking_in(after, before) if each.node.type != _IMPORT]
        gone = [each for each in lost if not self._successor(each)]
        values = [each for each in before if each.node.type in _VALUES]
        self._gone = callers.leading_to(gone, values)
        imported = [each.words for each in after if each.node.type == _IMPORT]
        taken = frozenset().union(*(each.names for each in after), *imported)
        self._renamed = {name for each in self._gone for name in each.names & taken}
        self.switched: dict[Definition, Definition] = {}
        for each in before:
            uses_renamed = not self._renamed.isdisjoint(each.words)
            if each.node.type not in _CAN_BE_KEPT and (uses_renamed or each in gone):
                if uses_renamed or not each.names:
                    raise CannotCompareError("a type or a macro changed")
            elif (each in lost or uses_renamed) and (successor := self._successor(each)):
                self.switched[successor] = each
        self._lost_imports = [
            each
            for each in callers.lacking_in(after, before)
            if each.node.type == _IMPORT and not scope_of(each.node)
        ]

    @property
    def edited(self) -> list[Function]:
        """The functions that may behave in another way than before."""
        return callers.functions_among(self.switched)

    def splices(self) -> dict[str, list[Splice]]:
        """The edits to each new file."""
        found = defaultdict(list)
        for new, old in self.switched.items():
            assert new.function
            start = new.function.body.start_byte + 1
            found[new.source.path].append(insertion(start, self._switch(old, new)))
        for each in self._needed():
            source = self._files.get(each.source.path)
            if not source:
                raise CannotCompareError(f"the old code needs {each.source.path}, which is gone")
            found[source.path].append(insertion(len(source.data), self._kept(each)))
        return found

    def _successor(self, old: Definition) -> Definition | None:
        """The new function that takes the old one's calls."""
        if not old.function:
            return None
        found = [
            each
            for each in self._after
            if each.function and each.function.name == old.function.name
            if attributes(each.node) == attributes(old.node)
        ]
        found = [each for each in found if each.source.path == old.source.path] or found
        if len(found) != 1 or rust_items.form(found[0].node) != rust_items.form(old.node):
            return None
        names = (rust_items.parameter_names(each.node) for each in (old, found[0]))
        return found[0] if callers.keeps_places(*names) else None

    def _needed(self) -> list[Definition]:
        """What is gone and may be used. The method of a trait can be without being named."""
        found = [each for each in self._gone if each.function and " as " in each.function.name]
        while True:
            words = frozenset().union(*(each.words for each in (*self.switched.values(), *found)))
            more = [each for each in self._gone if each not in found and each.names & words]
            if not more:
                return found
            found += more

    def _switch(self, old: Definition, new: Definition) -> str:
        is_const = "const" in rust_items.marked(new.node, "function_modifiers")
        if is_const or re.search(r"\bimpl\b", field(new.node, "return_type")):
            raise CannotCompareError("an edited function is `const` or returns an `impl`")
        pairs = zip(rust_items.patterns(old.node), rust_items.patterns(new.node), strict=True)
        bindings = [f"let {was} = {now.removeprefix('mut ')};" for was, now in pairs if was != now]
        body = self._old_text(old.node.child_by_field_name("body"))
        return f"if {HELPER}::is_old() {{ {self._imports(old)}{''.join(bindings)} return {body}; }}"

    def _kept(self, old: Definition) -> str:
        """An item that is gone, as it can stand at the end of its file."""
        item = self._old_text(old.node)
        if old.function:
            body = self._old_text(old.function.body)
            item = f"{item.removesuffix(body)}{{ {self._imports(old)} {body} }}"
        item = attributes(old.node) + item
        scope = scope_of(old.node)
        if not scope:
            return f"\n{item}\n"
        if scope.type != "impl_item" or field(scope, "trait") or scope_of(scope):
            raise CannotCompareError("a method of a trait, or an item of an inner module, is gone")
        head = text(scope).removesuffix(field(scope, "body"))
        return f"\n{attributes(scope)}{head}{{ {item} }}\n"

    def _imports(self, old: Definition) -> str:
        """Those of the old file's imports that a function may miss in the new."""
        new = self._files.get(old.source.path)
        unknown = old.words - new.words if new else old.words
        found = ""
        for each in self._before:
            if each.source is not old.source or each.node.type != _IMPORT or scope_of(each.node):
                continue
            is_needed = _STANDARD.match(field(each.node, "argument")) or each.words & unknown
            if (each in self._lost_imports and is_needed) or each.words & old.words & self._renamed:
                argument = self._old_text(each.node.child_by_field_name("argument"))
                found += f"{attributes(each.node)}use {argument};"
        return found

    def _old_text(self, node: "Node | None") -> str:
        """Its source, in which the old helpers and constants have their other names."""
        if not (node and self._renamed):
            return text(node)
        names = "|".join(self._renamed)
        splices = []
        for each in descendants(node):
            start = each.start_byte - node.start_byte
            end = each.end_byte - node.start_byte
            if text(each) in self._renamed and _may_name_an_item(each):
                splices.append(insertion(end, _SUFFIX))
            elif each.type == "string_content":  # a format may name a constant
                content = re.sub(rf"\{{({names})(?=[:}}])", rf"\g<0>{_SUFFIX}", text(each))
                splices.append(Splice(start, end, content.encode()))
        return spliced(node.text or b"", splices).decode(errors="replace")


def _may_name_an_item(node: "Node") -> bool:
    if node.type != "field_identifier":
        return node.type == "identifier"
    call = node.parent.parent if node.parent else None
    return call is not None and call.child_by_field_name("function") == node.parent
