"""Settings from a TOML file and from keyword options, validated once."""

import dataclasses
import difflib
import functools
import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from hazewatch import settings
from hazewatch.errors import UsageError
from hazewatch.settings import COMMANDS, MODEL_SUFFIXES

DEFAULT_FILE = Path("hazewatch.toml")
_PATH_KEYS = {"source", "out", "clear", "hazy", "annotations"}
_MODEL_KEYS = {"dehazer", "detector", "start"}


def configure(command: str, config: Path | str | None, options: Mapping[str, Any]) -> Any:
    """`options` override the file's table for the command, which overrides its top-level keys."""
    kind = COMMANDS[command]
    from_file = _read(Path(config), command) if config else {}
    values = from_file | dict(options)
    for key in _MODEL_KEYS & values.keys():
        if isinstance(values[key], Path):
            values[key] = str(values[key])
    if kind is not settings.DehazeSettings and isinstance(values.get("dehazer"), str):
        values["dehazer"] = (values["dehazer"],)
    if isinstance(values.get("classes"), list | tuple):
        values["classes"] = ",".join(map(str, values["classes"]))
    for key in {"since", "until"} & values.keys():
        values[key] = values[key] and str(values[key])  # TOML and Python have dates of their own
    try:
        return _adapter(command).validate_python(values)
    except ValidationError as invalid:
        problem = invalid.errors()[0]
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing" and "." not in key:
        spelling = "SOURCE" if key == "source" else f"--{key}"
        raise UsageError(f"{command} needs {spelling}: pass it, or set {key} in {DEFAULT_FILE}")
    where = f"{config}: " if config and problem["loc"][0] not in options else ""
    if problem["type"] == "unexpected_keyword_argument":
        nested = _keys(settings.TrainingSet) | _keys(settings.LossWeights)
        raise UsageError(where + _unknown(key, nested if "." in key else _keys(kind)))
    raise UsageError(f"{where}{key}: {problem['msg']}, not {problem['input']!r}")


@functools.cache
def _adapter(command: str) -> TypeAdapter:
    return TypeAdapter(COMMANDS[command])


def _keys(kind: type) -> set[str]:
    return {field.name for field in dataclasses.fields(kind)}


def _unknown(key: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(key.rpartition(".")[2], list(known), n=1)
    return f"unknown setting '{key}'" + (f"; did you mean '{close[0]}'?" if close else "")


def _read(path: Path, command: str) -> dict[str, Any]:
    try:
        document = _tidy(tomllib.loads(path.read_text("utf-8-sig")), path.parent)
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: {getattr(error, 'strerror', error)}") from error
    anywhere = set(COMMANDS).union(*map(_keys, COMMANDS.values()))
    for key, value in document.items():
        if key not in anywhere:
            raise UsageError(f"{path}: {_unknown(key, anywhere)}")
        if key in COMMANDS:
            if not isinstance(value, dict):
                raise UsageError(f"{path}: '{key}' must be a table, written [{key}]")
            for stray in value.keys() - _keys(COMMANDS[key]):
                raise UsageError(f"{path}: {_unknown(f'{key}.{stray}', _keys(COMMANDS[key]))}")
    shared = {key: value for key, value in document.items() if key in _keys(COMMANDS[command])}
    return shared | document.get(command, {})


def _tidy(value: Any, folder: Path, key: str = "") -> Any:
    """Spell keys with underscores, and make paths relative to the file's folder."""
    if isinstance(value, dict):
        table = {name.replace("-", "_"): item for name, item in value.items()}
        return {name: _tidy(item, folder, name) for name, item in table.items()}
    if isinstance(value, list):
        return [_tidy(item, folder, key) for item in value]
    if value == "" and key in _PATH_KEYS:
        raise ValueError(f"'{key}' is empty")
    if isinstance(value, str) and (key in _PATH_KEYS or _is_model_file(key, value, folder)):
        return str(folder / os.path.expanduser(value))  # noqa: PTH111 (Path's can raise)
    return value


def _is_model_file(key: str, value: str, folder: Path) -> bool:
    """Built-in names, hub ids and the names that Ultralytics downloads are not paths."""
    if key not in _MODEL_KEYS or value in settings.BUILT_IN_DEHAZERS:
        return False
    return (
        key != "detector"
        or (folder / value).exists()
        or ("/" in value and value.endswith(MODEL_SUFFIXES))
    )
