"""Azure's operations and models, read from the SDK's generated source. Importing it would take many seconds."""

import importlib.util
import re
from functools import cache
from pathlib import Path

PACKAGES = {"Microsoft.Compute": "compute", "Microsoft.Network": "network", "": "resource/resources"}
SIMPLE = {"str": str, "int": int, "bool": bool, "float": (int, float), "datetime.datetime": str, "Any": object}


@cache
def source(package, file):
    root = Path(importlib.util.find_spec("azure.mgmt.core").origin).parents[1]
    return (root / package / file).read_text()


@cache
def operations(package):
    """The method, path pattern, API version and query names of each."""
    found = []
    for text in source(package, "operations/_operations.py").partition("\nclass ")[0].split("\ndef build_")[1:]:
        path = re.search(r'_url = \(?\s*"(.*)"', text)[1]
        version = re.search(r'"api-version", "(.*?)"', text)
        query = set(re.findall(r'_params\["(.*?)"\] =', text))
        found.append((re.search(r'method="(\w+)"', text)[1], path, version and version[1], query))
    return found


@cache
def operation(package, method, template):
    def plain(path):
        return re.sub(r"\{\w+\}", "{}", path).lower()

    (found,) = [each[2:] for each in operations(package) if each[0] == method and plain(each[1]) == plain(template)]
    return found


@cache
def classes(package, file):
    return {re.match(r"\w+", text)[0]: text for text in source(package, file).split("\nclass ")[1:]}


@cache
def fields(package, model):
    """By the name on the wire: the type, and whether only the service sets it."""
    known = classes(package, "models/_models.py")
    parent = re.match(r"\w+\(\s*(\w+)", known[model])[1]
    found = dict(fields(package, parent)) if parent in known else {}
    pattern = r"^    (\w+): ((?:[^=\n]|\n(?=     |    \]))+?) = \(?\s*rest_field\((.*?)\)$"
    for name, kind, options in re.findall(pattern, known[model], re.MULTILINE | re.DOTALL):
        wire = re.search(r'name="(.*?)"', options)
        found[wire[1] if wire else name] = (re.sub(r'\s|"|_models\.', "", kind), 'visibility=["read"]' in options)
    return found


def assert_fits(package, value, kind, is_request):
    outer, inner = re.fullmatch(r"([\w.]+)(?:\[(.*?),?\])?", kind).groups()
    if outer == "Optional":
        assert_fits(package, value, inner, is_request)
    elif outer == "Union":
        choices = classes(package, "models/_enums.py")[inner.removeprefix("str,")]
        # The SDK's list of sizes is no longer kept up.
        assert f' = "{value}"' in choices or inner.endswith("SizeTypes"), (value, kind)
    elif outer == "Literal":
        assert value == inner, (value, kind)
    elif outer in ("list", "dict"):
        assert type(value).__name__ == outer, (value, kind)
        for member in value if outer == "list" else value.values():
            assert_fits(package, member, inner.removeprefix("str,"), is_request)
    elif outer in SIMPLE:
        assert isinstance(value, SIMPLE[outer]), (value, kind)
    else:
        known = fields(package, outer)
        for name, member in value.items():
            assert name in known and not (is_request and known[name][1]), f"{outer} takes no {name}"
            assert_fits(package, member, known[name][0], is_request)
        required = {
            name for name, (kind, read_only) in known.items() if not kind.startswith("Optional") and not read_only
        }
        assert not is_request or required <= set(value), f"{outer} needs {required}"
