"""How the benchmarks print."""

from collections.abc import Iterable


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(title: str, columns: Iterable[str]) -> None:
    print(f"\n### {title}\n")
    print_row(names := list(columns))
    print("|" + "---|" * len(names))
