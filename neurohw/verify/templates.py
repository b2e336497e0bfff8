"""The Verilog that verification writes, from the templates beside this file."""

import re
from typing import Any


def render(template: str, **values: Any) -> str:
    import jinja2

    loader = jinja2.PackageLoader("neurohw.verify", ".")
    environment = jinja2.Environment(
        loader=loader, trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["verilog_text"] = lambda text: re.sub(r"[^\w ,.-]", "_", text, flags=re.ASCII)
    return environment.get_template(f"{template}.v.jinja").render(values)
