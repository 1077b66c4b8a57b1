"""Lists what a user of mcpfn can rely on, from rustdoc's JSON: one fact to a line.

A change is compatible if it only adds lines. So a set that cannot grow without breaking someone,
such as the variants of an exhaustive enum, is written as a single line.

An item is named by the path that a user writes, whichever of our crates or modules defines it.
"""

from collections.abc import Iterator
from typing import Any

from spelling import Json, Scope, angled, explicit, variant

# An item's kind and the path of its definition. Unlike an id, it is the same in every crate.
Key = tuple[str, str]

ROOT: Key = ("module", "mcpfn")
# Users import these with a glob, where a new name can clash with one of theirs.
FROZEN_MODULES = {"mcpfn::prelude"}
# Stands for an item that a signature mentions but a user cannot name, such as a sealed trait.
UNNAMEABLE = "{unnameable}"
# The compiler implements these, and stable Rust cannot ask for them.
UNSTABLE_TRAITS = {"Freeze", "StructuralPartialEq", "TrivialClone", "UnsafeUnpin"}


def key_of(crate: Json, id: int) -> Key:
    summary = crate["paths"][str(id)]
    return summary["kind"], "::".join(summary["path"])


def items(crate: Json, ids: list[int]) -> list[Json]:
    return [crate["index"][str(id)] for id in ids]


def is_hidden(item: Json) -> bool:
    return any("doc(hidden)" in str(attribute) for attribute in item["attrs"])


def is_public(item: Json) -> bool:
    # Variants, their fields and a trait's items have their parent's visibility: the default.
    return item["visibility"] in ("public", "default") and not is_hidden(item)


def is_closed(item: Json, members: list[Json]) -> bool:
    return "non_exhaustive" not in item["attrs"] and all(map(is_public, members))


def is_required(member: Json) -> bool:
    kind, it = variant(member["inner"])
    return not it[{"function": "has_body", "assoc_type": "type", "assoc_const": "value"}[kind]]


def listed(members: list[Json]) -> str:
    return ", ".join(sorted(member["name"] for member in members)) or "(none)"


def mentioned_ids(value: Any) -> Iterator[int]:
    if isinstance(value, dict):
        if "id" in value:
            yield value["id"]
        value = list(value.values())
    if isinstance(value, list):
        for part in value:
            yield from mentioned_ids(part)


class Surface:
    """The public API of one version of mcpfn."""

    def __init__(self, crates: list[Json], preferred: set[str]) -> None:
        """An item with several paths is named by a preferred one, or else by the shortest."""
        self.crates = crates
        self.definitions = {
            key_of(crate, item["id"]): (crate, item)
            for crate in crates
            for item in crate["index"].values()
            if item["crate_id"] == 0 and str(item["id"]) in crate["paths"]
        }
        self.exports = list(self.walk(ROOT, "mcpfn", [ROOT]))
        self.names: dict[Key, str] = {}
        for path, key in sorted(
            self.exports, key=lambda it: (it[0] not in preferred, it[0].count(":"), it[0])
        ):
            if key in self.definitions:
                self.names.setdefault(key, path)
        self.unnameable: set[Key] = set()

    def children(self, module: Key) -> Iterator[tuple[str, Key]]:
        crate, definition = self.definitions[module]
        for item in filter(is_public, items(crate, variant(definition["inner"])[1]["items"])):
            kind, it = variant(item["inner"])
            if kind == "use" and it["is_glob"]:
                source = key_of(crate, it["id"])
                is_ours = source[0] == "module" and source in self.definitions
                yield from self.children(source) if is_ours else [("*", source)]
            elif kind == "use":
                key = key_of(crate, it["id"])
                if key not in self.definitions or not is_hidden(self.definitions[key][1]):
                    yield it["name"], key
            elif kind != "impl":
                yield item["name"], key_of(crate, item["id"])

    def walk(self, module: Key, path: str, parents: list[Key]) -> Iterator[tuple[str, Key]]:
        for name, key in self.children(module):
            yield f"{path}::{name}", key
            if key[0] == "module" and key in self.definitions and key not in parents:
                yield from self.walk(key, f"{path}::{name}", [*parents, key])

    def scope(self, crate: Json) -> Scope:
        return Scope(crate, self.spell_item, {})

    def spell_item(self, crate: Json, id: int, arguments: list[str], constraints: list[str]) -> str:
        key = key_of(crate, id)
        if key not in self.definitions:
            return key[1] + angled(arguments + constraints)
        if key[0] == "type_alias":
            return self.expand(key, arguments)
        if key not in self.names:
            self.unnameable.add(key)
        return self.names.get(key, UNNAMEABLE) + angled(arguments + constraints)

    def expand(self, alias: Key, arguments: list[str]) -> str:
        crate, item = self.definitions[alias]
        it = item["inner"]["type_alias"]
        scope = self.scope(crate)
        given = iter(arguments)
        for parameter in explicit(it["generics"]["params"]):
            value = next(given, None) or scope.type(parameter["kind"]["type"]["default"])
            scope = scope.naming({parameter["name"]: value})
        return scope.type(it["type"])

    def facts(self) -> Iterator[str]:
        for path, key in self.exports:
            if self.names.get(key) == path:
                crate, item = self.definitions[key]
                yield from self.item_facts(self.scope(crate), item, path)
            else:
                yield f"use {path} = {self.names.get(key, key[1])}"
            if path in FROZEN_MODULES:
                names = sorted({name for name, _ in self.children(key)})
                yield f"all names in {path}: {', '.join(names)}"

        # An impl may be in any of our crates, and may bring more unnameable items into view.
        seen = None
        while seen != self.unnameable:
            seen = set(self.unnameable)
            for crate in self.crates:
                for item in crate["index"].values():
                    if "impl" in item["inner"] and self.is_visible_impl(crate, item):
                        yield from self.impl_facts(self.scope(crate), item["inner"]["impl"])

    def item_facts(self, outer: Scope, item: Json, path: str) -> Iterator[str]:
        kind, it = variant(item["inner"])
        generics = it.get("generics") if isinstance(it, dict) else None
        scope = outer.within(generics) if generics else outer
        head = path + (scope.parameters(generics) if generics else "")
        match kind:
            case "module" | "macro":
                yield f"{kind} {path}"
            case "proc_macro":
                yield f"{it['kind']} macro {path}"
                yield from (f"macro {path} reads #[{helper}]" for helper in it["helpers"])
            case "function":
                words = "".join(
                    f"{word} " for word in ("async", "unsafe") if it["header"][f"is_{word}"]
                )
                yield f"{words}fn {head}{scope.signature(it['sig'])}{scope.where()}"
                if it["header"]["is_const"]:
                    yield f"const fn {path}"
            case "constant" | "assoc_const":
                yield f"const {path}: {scope.type(it['type'])}"
            case "static":
                yield f"static {path}: {scope.type(it['type'])}"
            case "type_alias" | "assoc_type":
                bounds = f": {scope.bounds(it['bounds'])}" if it.get("bounds") else ""
                value = f" = {scope.type(it['type'])}" if it["type"] else ""
                yield f"type {head}{bounds}{value}{scope.where()}"
            case "struct":
                yield f"struct {head}{scope.where()}"
                yield from self.field_facts(scope, item, path)
            case "enum":
                yield f"enum {head}{scope.where()}"
                variants = items(scope.crate, it["variants"])
                for each in filter(is_public, variants):
                    yield f"variant {path}::{each['name']}"
                    yield from self.field_facts(scope, each, f"{path}::{each['name']}")
                if is_closed(item, variants):
                    yield f"all variants of {path}: {listed(variants)}"
            case "trait":
                parents = f": {scope.bounds(it['bounds'])}" if it["bounds"] else ""
                yield f"{'unsafe ' if it['is_unsafe'] else ''}trait {head}{parents}{scope.where()}"
                if it["is_dyn_compatible"]:
                    yield f"dyn {path}"
                members = items(scope.crate, it["items"])
                for member in filter(is_public, members):
                    yield from self.item_facts(scope, member, f"{path}::{member['name']}")
                yield f"all required items of {path}: {listed(list(filter(is_required, members)))}"
            case _:
                raise ValueError(f"cannot list `{path}`, an item of the kind `{kind}`")

    def field_facts(self, scope: Scope, item: Json, path: str) -> Iterator[str]:
        shape, it = variant(variant(item["inner"])[1]["kind"])
        fields = items(scope.crate, it["fields"] if isinstance(it, dict) else it or [])
        for field in filter(is_public, fields):
            yield f"field {path}.{field['name']}: {scope.type(field['inner']['struct_field'])}"
        if is_closed(item, fields):
            style = "named " if isinstance(it, dict) else "tuple " if shape == "tuple" else ""
            yield f"all {style}fields of {path}: {listed(fields)}"

    def is_visible_impl(self, crate: Json, item: Json) -> bool:
        it = item["inner"]["impl"]
        # `blanket_impl` marks rustdoc's copy of a blanket impl for one type, not the original.
        if it["blanket_impl"] or it["is_negative"] or is_hidden(item):
            return False
        if it["trait"]:
            trait = key_of(crate, it["trait"]["id"])
            if trait[1].split("::")[-1] in UNSTABLE_TRAITS:
                return False
            # A sealed trait's impls say what the functions that are bound by it accept.
            if trait in self.unnameable:
                return True
        mentioned = {key_of(crate, id) for id in mentioned_ids([it["trait"], it["for"]])}
        ours = {key for key in mentioned if key in self.definitions and key[0] != "type_alias"}
        return bool(ours) and all(key in self.names or key in self.unnameable for key in ours)

    def impl_facts(self, outer: Scope, it: Json) -> Iterator[str]:
        target = outer.declaring(it["generics"]["params"]).type(it["for"])
        scope = outer.naming({"Self": target}).within(it["generics"])
        members = list(filter(is_public, items(scope.crate, it["items"])))
        if it["trait"]:
            trait = scope.path(it["trait"])
            yield f"impl {trait} for {target}{scope.where()}"
            # The trait fixes everything else.
            members = [member for member in members if "assoc_type" in member["inner"]]
            target = f"<{target} as {trait}>"
        for member in members:
            yield from self.item_facts(scope, member, f"{target}::{member['name']}")
