"""The families of FPGAs, and standard cells. Each module here is one, and gives it as `FAMILY`."""

import importlib
import pkgutil

from neurohw.errors import InputError
from neurohw.hdl.family import Family

FAMILY_NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__))


def find_family(name: str | Family) -> Family:
    if isinstance(name, Family):
        return name
    if name.lower() not in FAMILY_NAMES:
        raise InputError(f"no family is called {name!r}. Use one of {', '.join(FAMILY_NAMES)}.")
    return importlib.import_module(f"{__name__}.{name.lower()}").FAMILY
