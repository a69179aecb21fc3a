import ast

from samples import ROOT

ORDER = [
    "frames",
    "dehazing",
    "detection",
    "scoring",
    "archive",
    "reports",
    "training",
    "jobs",
    "cli",
]


def test_imports_run_one_way():
    backwards = []
    for place, package in enumerate(ORDER):
        for path in (ROOT / "hazewatch" / package).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.ImportFrom):
                    imported = node.module.removeprefix("hazewatch.").split(".")[0]
                    if imported in ORDER[place + 1 :]:
                        backwards.append(f"{path.name} imports {node.module}")
    assert backwards == []
