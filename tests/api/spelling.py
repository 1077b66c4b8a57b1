"""Spells rustdoc's types and signatures, so that two which mean the same to a user read the same.

Generic parameters are numbered, bounds are sorted into one `where` clause, our type aliases are
expanded, and the names of a function's parameters are left out.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

Json = dict[str, Any]


def variant(value: Json | str) -> tuple[str, Any]:
    """The name and content of a Rust enum's variant, as serde writes it."""
    return (value, None) if isinstance(value, str) else next(iter(value.items()))


def angled(parts: Iterable[str]) -> str:
    joined = ", ".join(parts)
    return f"<{joined}>" if joined else ""


@dataclass(frozen=True)
class Scope:
    """A place in one crate, where certain generic parameters are declared."""

    crate: Json
    # Spells the item with this id, given its arguments and its constraints, such as `Item = u8`.
    spell_item: Callable[[Json, int, list[str], list[str]], str]
    names: dict[str, str]
    clauses: frozenset[str] = frozenset()

    def naming(self, names: dict[str, str]) -> "Scope":
        return replace(self, names=self.names | names)

    def declaring(self, parameters: list[Json]) -> "Scope":
        names = dict(self.names)
        for parameter in explicit(parameters):
            prefix = "'l" if "lifetime" in parameter["kind"] else "T"
            number = sum(names[name].startswith(prefix) for name in names if name != "Self")
            names[parameter["name"]] = f"{prefix}{number}"
        return self.naming(names)

    def within(self, generics: Json) -> "Scope":
        scope = self.declaring(generics["params"])
        clauses = set(self.clauses)
        for parameter in explicit(generics["params"]):
            kind = variant(parameter["kind"])[1]
            bounds = [scope.bound(bound) for bound in kind.get("bounds", [])]
            bounds += [scope.name(lifetime) for lifetime in kind.get("outlives", [])]
            clauses.update(f"{scope.name(parameter['name'])}: {bound}" for bound in bounds)
        for predicate in generics["where_predicates"]:
            clauses.update(scope.predicate(predicate))
        return replace(scope, clauses=frozenset(clauses))

    def predicate(self, predicate: Json) -> list[str]:
        kind, it = variant(predicate)
        if kind == "lifetime_predicate":
            return [f"{self.name(it['lifetime'])}: {self.name(other)}" for other in it["outlives"]]
        scope = self.declaring(it["generic_params"])
        return [f"{scope.type(it['type'])}: {scope.bound(bound)}" for bound in it["bounds"]]

    def where(self) -> str:
        return f" where {', '.join(sorted(self.clauses))}" if self.clauses else ""

    def name(self, name: str) -> str:
        return self.names.get(name, name)

    def parameters(self, generics: Json) -> str:
        return angled(map(self.parameter, explicit(generics["params"])))

    def parameter(self, parameter: Json) -> str:
        kind, it = variant(parameter["kind"])
        name = self.name(parameter["name"])
        if kind == "const":
            return f"const {name}: {self.type(it['type'])}"
        return f"{name} = {self.type(it['default'])}" if it.get("default") else name

    def bound(self, bound: Json) -> str:
        kind, it = variant(bound)
        if kind == "outlives":
            return self.name(it)
        if kind == "use":
            return "use" + angled(sorted(self.name(variant(captured)[1]) for captured in it))
        modifier = "?" if it["modifier"] == "maybe" else ""
        return modifier + self.declaring(it["generic_params"]).path(it["trait"])

    def bounds(self, bounds: list[Json]) -> str:
        return " + ".join(sorted(map(self.bound, bounds)))

    def path(self, path: Json) -> str:
        kind, it = variant(path["args"] or {"angle_bracketed": {"args": [], "constraints": []}})
        if kind == "parenthesized":
            name = self.spell_item(self.crate, path["id"], [], [])
            return name + self.call(map(self.type, it["inputs"]), it["output"])
        arguments = [self.argument(argument) for argument in it["args"]]
        constraints = sorted(map(self.constraint, it["constraints"]))
        return self.spell_item(self.crate, path["id"], arguments, constraints)

    def argument(self, argument: Json | str) -> str:
        kind, it = variant(argument)
        if kind == "type":
            return self.type(it)
        if kind == "lifetime":
            return self.name(it)
        return self.name(it["expr"]) if it else "_"

    def constraint(self, constraint: Json) -> str:
        kind, it = variant(constraint["binding"])
        if kind == "equality":
            return f"{constraint['name']} = {self.argument(it)}"
        return f"{constraint['name']}: {self.bounds(it)}"

    def call(self, inputs: Iterable[str], output: Json | None) -> str:
        returned = self.type(output) if output else "()"
        return f"({', '.join(inputs)})" + ("" if returned == "()" else f" -> {returned}")

    def signature(self, signature: Json) -> str:
        inputs = (
            ("self: " if name == "self" else "") + self.type(of) for name, of in signature["inputs"]
        )
        return self.call(inputs, signature["output"])

    def type(self, of: Json | str) -> str:
        kind, it = variant(of)
        match kind:
            case "resolved_path":
                return self.path(it)
            case "generic" | "primitive":
                return self.name(it)
            case "tuple":
                return f"({', '.join(map(self.type, it))}{',' if len(it) == 1 else ''})"
            case "slice":
                return f"[{self.type(it)}]"
            case "array":
                return f"[{self.type(it['type'])}; {self.name(it['len'])}]"
            case "borrowed_ref":
                lifetime = "" if it["lifetime"] in (None, "'_") else f"{self.name(it['lifetime'])} "
                return f"&{lifetime}{'mut ' if it['is_mutable'] else ''}{self.type(it['type'])}"
            case "raw_pointer":
                return f"*{'mut' if it['is_mutable'] else 'const'} {self.type(it['type'])}"
            case "impl_trait":
                return f"impl {self.bounds(it)}"
            case "dyn_trait":
                bounds = [
                    self.declaring(bound["generic_params"]).path(bound["trait"])
                    for bound in it["traits"]
                ]
                bounds += [self.name(it["lifetime"])] if it["lifetime"] else []
                return f"dyn {' + '.join(sorted(bounds))}"
            case "function_pointer":
                return "fn" + self.declaring(it["generic_params"]).signature(it["sig"])
            case "qualified_path":
                trait = f" as {self.path(it['trait'])}" if it["trait"] else ""
                return f"<{self.type(it['self_type'])}{trait}>::{it['name']}"
        raise ValueError(f"cannot spell a type of the kind `{kind}`")


def explicit(parameters: list[Json]) -> list[Json]:
    """The parameters that are not the compiler's stand-ins for `impl Trait`."""
    return [each for each in parameters if not variant(each["kind"])[1].get("is_synthetic")]
