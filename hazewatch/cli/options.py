"""A typer command made from a settings class, so that each option is written once."""

import dataclasses
from collections.abc import Callable
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any

import typer

from hazewatch.cli.running import run_command
from hazewatch.settings import Settings

_CONFIG = typer.Option(metavar="FILE", help="A TOML settings file. Default: ./hazewatch.toml.")


def command_for(name: str, kind: type[Settings]) -> Callable[..., None]:
    def command(config: Path | None, **options: Any) -> None:
        # Whatever was not typed arrives as None, and is left to the file or the default.
        typed = {key: value for key, value in options.items() if value not in (None, [])}
        run_command(name, config, typed)

    own = [field for field in dataclasses.fields(kind) if field.metadata or field.name == "source"]
    own.sort(key=lambda field: field.name not in kind.__annotations__)
    annotations = {field.name: _annotation(field) for field in own}
    annotations["config"] = Annotated[Path | None, _CONFIG]
    parameters = [
        Parameter(key, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for key, annotation in annotations.items()
    ]
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = annotations
    return command


def _annotation(field: dataclasses.Field) -> Any:
    if field.name == "source":
        return Annotated[
            Path | None, typer.Argument(metavar="SOURCE", help="A file or folder tree.")
        ]
    kind: Any = list[str] if field.type == tuple[str, ...] else field.type
    description, default = field.metadata["description"], field.default
    if default not in (None, False, dataclasses.MISSING):
        description += f" Default: {default[0] if isinstance(default, tuple) else default}."
    metavar = "NAME" if kind == list[str] else "R G B" if field.name == "bands" else None
    return Annotated[
        kind | None, typer.Option(help=description, metavar=metavar, show_default=False)
    ]
