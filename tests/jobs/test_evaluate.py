import numpy as np
import pytest
from samples import hazed, rows, save, scene


def test_methods_are_compared_and_a_mismatched_pair_is_named(cli, tmp_path):
    save(tmp_path / "clear/a.png", np.full((20, 20, 3), 100, np.uint8))
    save(tmp_path / "hazy/a.png", np.full((20, 20, 3), 151, np.uint8))
    save(tmp_path / "clear/b.png", scene())
    save(tmp_path / "hazy/b.png", hazed(scene(width=80)))
    methods = ["--dehazer", "clahe", "--dehazer", "view"]
    result = cli("evaluate", "--hazy", "hazy", "--clear", "clear", "--out", "out", *methods)
    assert result.exit_code == 3 and "b.png: its size differs" in result.stderr
    table = rows(tmp_path / "out/quality.csv")
    assert [row["variant"] for row in table] == ["raw", "clahe", "view"]
    assert float(table[0]["psnr"]) == pytest.approx(20 * np.log10(255 / 51), abs=1e-3)
