"""Renders a template in the shared frame, under a policy that lets only our own scripts run."""

import base64
import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from harness.core import tables
from harness.core.errors import InputError
from harness.core.files import private_folder, writing
from harness.core.version import __version__

HERE = Path(__file__).parent
VENDOR = HERE / "vendor"


@dataclass(frozen=True)
class Page:
    template: Path
    scripts: Sequence[Path] = ()
    styles: Sequence[Path] = ()
    plots: bool = True
    """Whether to load the plotting library, which is 0.5 MB."""
    served: bool = False
    """Whether the page may send requests and forms to the server that it came from."""

    @property
    def _scripts(self) -> list[Path]:
        plotting = [VENDOR / "d3.min.js", VENDOR / "plot.min.js", HERE / "plots.js"] if self.plots else []
        return [HERE / "elements.js", HERE / "tables.js", *plotting, *self.scripts]

    @property
    def _styles(self) -> list[Path]:
        return [HERE / "style.css", *self.styles]

    def render(self, context: Mapping[str, Any], *, data: Any = None, assets: str | None = None) -> str:
        """`assets` is the path from the page to a folder that `copy_assets` filled; without it they are inlined."""
        return "".join(self._pieces(context, data, assets))

    def write(self, path: Path, context: Mapping[str, Any], *, data: Any = None, assets: str | None = None) -> Path:
        """Write the page as it is made, so that a generator in `context` is never held whole."""
        with writing(private_folder(path.parent) / path.name) as file:
            file.writelines(self._pieces(context, data, assets))
        return path

    def copy_assets(self, folder: Path) -> None:
        for asset in (*self._styles, *self._scripts):
            with writing(private_folder(folder) / asset.name) as file:
                file.write(_source(asset))

    def _pieces(self, context: Mapping[str, Any], data: Any, assets: str | None) -> Iterator[str]:
        frame: dict[str, Any] = {"linked": assets is not None, "data": data}
        policy = ["default-src 'none'", "base-uri 'none'", "img-src data:"]
        policy += ["connect-src 'self'", "form-action 'self'"] if self.served else ["form-action 'none'"]
        for kind, files in (("style", self._styles), ("script", self._scripts)):
            if assets is None:
                frame[kind] = [Markup(_source(file)) for file in files]
                policy.append(f"{kind}-src {' '.join(map(_hash, frame[kind]))}")
            else:
                frame[kind] = [f"{assets.rstrip('/') or '.'}/{file.name}" for file in files]
                policy.append(f"{kind}-src 'self'")
        template = environment(self.template.parent).get_template(self.template.name)
        for piece in template.generate(context, frame=frame | {"policy": "; ".join(policy)}):
            # A reply that was cut inside a character can hold half a surrogate pair, which UTF-8 cannot store.
            yield piece if piece.isascii() else piece.encode(errors="replace").decode()


def check_report_path(out: Path) -> None:
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir() or not out.parent.is_dir():
        raise InputError.at(out, None, "cannot hold the report. Name an .html file in a folder that exists.")


def _source(asset: Path) -> str:
    text = asset.read_text(encoding="utf-8")
    if asset.parent != VENDOR:
        return text
    licence = (VENDOR / f"{asset.name.split('.')[0]}.LICENSE").read_text(encoding="utf-8")
    return f"/*\n{licence}*/\n{text}"


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def json_script(value: Any, name: str) -> Markup:
    """JSON in a block that is never run. Without a "<", nothing in it can end the block."""
    text = json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return Markup(f'<script type="application/json" id="{escape(name)}">{text}</script>')


@cache
def environment(folder: Path) -> Environment:
    made = Environment(
        loader=FileSystemLoader([folder, HERE]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # Each template renders about once, so folding constants costs more than it saves.
        # Compiling is a third of a small report. Jinja keeps the code in a temporary folder that only this user can
        # enter; HARNESS_HOME may be restored from a CI cache, and so must hold nothing that is run.
        bytecode_cache=FileSystemBytecodeCache(pattern=f"clinical-harness-{__version__}-%s"),
    )
    made.filters.update(
        number=tables.number,
        span=tables.span,
        p_value=tables.p_value,
        percent=lambda value: "n/a" if value is None else f"{value:z.1%}",
        thousands=lambda value: f"{value:z,.0f}" if value == int(value) else f"{value:z,.1f}",
        json_script=json_script,
    )
    return made
