"""Says which Rust types can be described and built again, and writes that for a crate's own."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kourai_tui.proof.examples.compiled import rust_items
from kourai_tui.proof.examples.compiled.callers import Definition
from kourai_tui.proof.examples.compiled.rust_items import HELPER, attributes, children, field
from kourai_tui.proof.languages.language import text

if TYPE_CHECKING:
    from tree_sitter import Node

# Those that the helper knows, with how many types they take.
_STANDARD = {
    **dict.fromkeys(("Vec", "VecDeque", "Option", "Box", "HashSet", "BTreeSet"), 1),
    **dict.fromkeys(("HashMap", "BTreeMap"), 2),
    "String": 0,
}
_LONGEST_TUPLE = 3
_KINDS = ("struct_item", "enum_item", "type_item")


@dataclass(frozen=True)
class _Member:
    """A field of a struct or a variant. One without a name has its number."""

    name: str
    is_public: bool
    kind: "Node | None"


class RustTypes:
    """A crate's types, by their names alone."""

    def __init__(self, definitions: Sequence[Definition]) -> None:
        types = [each for each in definitions if each.node.type in _KINDS]
        self._counts = Counter(field(each.node, "name") for each in types)
        self._own = {field(each.node, "name"): each for each in types if _is_regular(each.node)}

    def is_plain(self, kind: "Node | None", owner: "Node | None" = None) -> bool:
        """Whether the helper's trait is there for the type. `owner` is what `Self` stands for."""
        if kind is None:
            return False
        inner = kind.child_by_field_name("type")
        if kind.type in ("primitive_type", "unit_type"):
            return text(kind) != "str"
        if kind.type == "reference_type" and inner:
            if inner.type == "array_type":
                return self.is_plain(inner.child_by_field_name("element"), owner)
            is_text = text(inner) == "str" and not rust_items.marked(kind, "mutable_specifier")
            return is_text or self.is_plain(inner, owner)
        if kind.type == "array_type":
            element = kind.child_by_field_name("element")
            return bool(field(kind, "length")) and self.is_plain(element, owner)
        if kind.type == "tuple_type":
            fits = 1 < len(kind.named_children) <= _LONGEST_TUPLE
            return fits and all(self.is_plain(each, owner) for each in kind.named_children)
        if text(kind) == "Self":
            return self.is_plain(owner)
        return self._is_plain_name(kind, owner)

    def implementations(self, words: frozenset[str]) -> Iterator[tuple[Definition, str]]:
        """The helper's trait for each type among the words, and for the types within those."""
        found: list[str] = []
        waiting = sorted(words)
        while waiting:
            name = waiting.pop()
            if name in found or name not in self._own or self._counts[name] > 1:
                continue
            found.append(name)
            definition = self._own[name]
            waiting += sorted(definition.words)
            if definition.node.type != "type_item":
                yield definition, self._implementation(definition.node)

    def _is_plain_name(self, kind: "Node", owner: "Node | None") -> bool:
        name = name_of_type(kind)
        arguments = type_arguments(kind)
        if name in self._counts:
            own = self._own.get(name)
            if not own or self._counts[name] > 1 or "::" in text(kind):
                return False
            aliased = own.node.child_by_field_name("type")
            return not aliased or (name not in text(aliased) and self.is_plain(aliased))
        if name == "Cow":
            return list(map(text, arguments)) == ["str"]
        is_known = _STANDARD.get(name) == len(arguments)
        return is_known and all(self.is_plain(each, owner) for each in arguments)

    def _implementation(self, item: "Node") -> str:
        name = field(item, "name")
        lifetimes = [text(each).partition(":")[0] for each in children(item, "type_parameters")]
        head = (
            f"impl{field(item, 'type_parameters')} {HELPER}::Plain for {name}"
            f"<{', '.join(lifetimes)}> {rust_items.marked(item, 'where_clause')}"
        )
        show, build = self._for_enum(item) if item.type == "enum_item" else self._for_struct(item)
        return (
            f"{attributes(item)}{head} {{ fn show(&self) -> {HELPER}::Value {{ {show} }} "
            f"fn build(kourai: &{HELPER}::Value) -> {HELPER}::Maybe<Self> {{ {build} }} }}"
        )

    def _for_struct(self, item: "Node") -> tuple[str, str]:
        members = _members(item)
        fields = [
            f'("{each.name}", {str(each.is_public).lower()}, '
            f"{self._shown(each, f'&self.{each.name}')})"
            for each in members
        ]
        show = f'{HELPER}::Value::object("{field(item, "name")}", &[{", ".join(fields)}])'
        return show, self._built("Self", members, [f'field("{each.name}")' for each in members])

    def _for_enum(self, item: "Node") -> tuple[str, str]:
        show = ""
        build = ""
        for variant in children(item, "body"):
            if variant.type != "enum_variant":
                continue
            name = field(variant, "name")
            members = _members(variant)
            bound = "".join(f"{each.name}: ref kourai_{at}, " for at, each in enumerate(members))
            shown = ", ".join(self._shown(each, f"kourai_{at}") for at, each in enumerate(members))
            value = f'{HELPER}::Value::new("variant", "{name}", &[{shown}])'
            show += f"Self::{name} {{ {bound} }} => {value}, "
            getters = [f"item({at})" for at in range(len(members))]
            build += f'"{name}" => {self._built(f"Self::{name}", members, getters)}, '
        build += f"_ => {HELPER}::Maybe::None"
        return f"match *self {{ {show} }}", f"match kourai.plain() {{ {build} }}"

    def _shown(self, member: _Member, place: str) -> str:
        return f"{HELPER}::show({place})" if self.is_plain(member.kind) else f"{HELPER}::cut()"

    def _built(self, path: str, members: Sequence[_Member], getters: Sequence[str]) -> str:
        if not all(self.is_plain(each.kind) for each in members):
            return f"{HELPER}::Maybe::None"
        pairs = zip(members, getters, strict=True)
        fields = ", ".join(f"{each.name}: kourai.{getter}?" for each, getter in pairs)
        return f"{HELPER}::Maybe::Some({path} {{ {fields} }})"


def name_of_type(kind: "Node") -> str:
    """A type's name, without its path and arguments; empty for a type of another form."""
    if kind.type == "generic_type":
        kind = kind.child_by_field_name("type") or kind
    return text(kind) if kind.type == "type_identifier" else field(kind, "name")


def type_arguments(kind: "Node") -> list["Node"]:
    """The types between a type's angle brackets."""
    return [each for each in children(kind, "type_arguments") if each.type != "lifetime"]


def _is_regular(item: "Node") -> bool:
    """Whether the type is one thing, whose fields are always there and can be borrowed."""
    scope = rust_items.scope_of(item)
    if rust_items.has_type_parameters(item) or (scope and scope.type != "mod_item"):
        return False
    return "#[cfg(" not in text(item) and "packed" not in attributes(item, "#[repr(")


def _members(item: "Node") -> list[_Member]:
    found: list[_Member] = []
    is_public = False
    for each in children(item, "body"):
        if each.type == "field_declaration":
            is_public = rust_items.marked(each, "visibility_modifier") == "pub"
            found.append(_Member(field(each, "name"), is_public, each.child_by_field_name("type")))
        elif each.type == "visibility_modifier":
            is_public = text(each) == "pub"
        elif each.type != "attribute_item":
            found.append(_Member(str(len(found)), is_public, each))
            is_public = False
    return found
