"""GitHub's own OpenAPI description, as the judge of what the stand-in accepts and replies."""

import json
import re
from pathlib import Path
from typing import Any

Json = dict[str, Any]
TYPES: dict[str, Any] = {
    "object": dict,
    "array": list,
    "string": str,
    "integer": int,
    "number": (int, float),
    "boolean": bool,
}


class Description:
    def __init__(self, path: Path) -> None:
        self.document = json.loads(path.read_bytes())

    def resolve(self, node: Json) -> Json:
        while "$ref" in node:
            names = node["$ref"].split("/")[1:]
            node = self.document
            for name in names:
                node = node[name]
        return node

    def operation(self, method: str, template: str) -> Json:
        operation: Json = self.document["paths"][template][method.lower()]
        return operation

    def schema_of(self, message: Json) -> Json:
        """The schema of a request's or a response's body."""
        return self.resolve(self.resolve(message)["content"]["application/json"]["schema"])

    def query_faults(self, operation: Json, query: dict[str, str]) -> list[str]:
        parameters = [self.resolve(it) for it in operation.get("parameters", [])]
        schemas = {it["name"]: it["schema"] for it in parameters if it["in"] == "query"}
        values = {name: int(text) if re.fullmatch(r"\d+", text) else text for name, text in query.items()}
        return self.faults({"type": "object", "properties": schemas}, values, "query")

    def faults(self, schema: Json, value: Any, place: str) -> list[str]:
        """Stricter than the description in one way: a key that it does not list is a fault."""
        schema = self.resolve(schema)
        if value is None:
            return [] if schema.get("nullable") else [f"{place} is null"]
        if choices := schema.get("oneOf") or schema.get("anyOf"):
            fits = any(not self.faults(choice, value, place) for choice in choices)
            return [] if fits else [f"{place} fits none of its forms"]
        if not isinstance(value, TYPES.get(schema.get("type", ""), object)):
            return [f"{place} is no {schema['type']}"]
        if value not in schema.get("enum", [value]):
            return [f"{place} cannot be {value!r}"]
        if isinstance(value, list):
            return [fault for item in value for fault in self.faults(schema["items"], item, f"{place}[]")]
        if not isinstance(value, dict) or "properties" not in schema:
            return []
        found = [f"{place}.{key} is missing" for key in schema.get("required", []) if key not in value]
        for key, item in value.items():
            known = schema["properties"].get(key)
            found += [f"{place}.{key} is unknown"] if known is None else self.faults(known, item, f"{place}.{key}")
        return found

    def completed(self, schema: Json, value: Any) -> Any:
        """`value` with a blank in each required key that it lacks."""
        schema = self.resolve(schema)
        if isinstance(value, list) and "items" in schema:
            return [self.completed(schema["items"], item) for item in value]
        if not isinstance(value, dict) or "properties" not in schema:
            return value
        properties = schema["properties"]
        blanks = {key: self.blank(properties[key]) for key in schema.get("required", []) if key not in value}
        return blanks | {key: self.completed(properties.get(key, {}), item) for key, item in value.items()}

    def blank(self, schema: Json) -> Any:
        schema = self.resolve(schema)
        if schema.get("nullable"):
            return None
        if "enum" in schema:
            return schema["enum"][0]
        if choices := schema.get("oneOf") or schema.get("anyOf"):
            return self.blank(choices[0])
        if schema.get("format") == "date-time":
            return "2030-01-01T00:00:00Z"
        kind = schema.get("type", "object")
        return self.completed(schema, {"object": {}, "array": [], "string": "", "boolean": False}.get(kind, 0))
