# SPDX-License-Identifier: MIT
"""The fields that proto/schema describes, one by one."""
from lib.rpc import published_schemas

JSON_TYPES = {type(None): "null", bool: "boolean", int: "integer", float: "number", str: "string",
              list: "array", dict: "object"}


def type_of(value):
    return JSON_TYPES[type(value)]


def alternatives(schemas, name, schema):
    """Follows `$ref` and `anyOf` to plain schemas, each with the name of its file."""
    if "$ref" in schema:
        other, _, part = schema["$ref"].partition("#/$defs/")
        yield from alternatives(schemas, other or name, schemas[other or name]["$defs"][part])
    elif "anyOf" in schema:
        for choice in schema["anyOf"]:
            yield from alternatives(schemas, name, choice)
    else:
        yield name, schema


def describe(schemas, name, schema, path):
    """Yields (path, words) for this value and each one inside it."""
    types = set()
    for name, plain in alternatives(schemas, name, schema):
        values = [plain["const"]] if "const" in plain else plain.get("enum", plain.get("examples"))
        declared = plain.get("type") or [type_of(value) for value in values]
        types.update([declared] if isinstance(declared, str) else declared)
        yield path, [f"={value}" for value in values or () if value is not None]
        inside = {f".{field}": inner for field, inner in plain.get("properties", {}).items()}
        inside.update({"[]": plain.get("items"), ".*": plain.get("additionalProperties")})
        for step, inner in inside.items():
            if inner:
                yield from describe(schemas, name, inner, path + step)
        for field in plain.get("required", ()):
            yield f"{path}.{field}", ["always"]
    yield path, ["|".join(sorted(types))]


def fields(schema, part, path):
    schemas, name = published_schemas(), f"{schema}.json"
    return describe(schemas, name, schemas[name]["$defs"][part], path)
