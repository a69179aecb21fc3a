from pathlib import Path

import pytest
from samples import ROOT, hazy_folder, put, rows, save, scene

from hazewatch.configuration import configure
from hazewatch.errors import UsageError


def test_options_beat_the_commands_table_which_beats_the_top_level(tmp_path):
    text = (
        'source = "a"\nconf = 0.1\nstride = 2\nsteps = 5\n[detect]\nconf = 0.2\nmap-report = true'
    )
    settings = configure("detect", put(tmp_path / "a.toml", "\ufeff" + text), {"stride": 3})
    assert (settings.conf, settings.stride, settings.map_report) == (0.2, 3, True)


def test_paths_are_relative_to_the_file(tmp_path):
    put(tmp_path / "site/my.pt", "x")
    text = 'source = "in"\ndetector = "my.pt"\ndehazer = ["clahe", "w.safetensors"]'
    put(tmp_path / "site/a.toml", text)
    settings = configure("detect", "site/a.toml", {})
    assert (settings.source, settings.detector) == (Path("site/in"), "site/my.pt")
    assert settings.dehazer == ("clahe", "site/w.safetensors")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stepz = 1", "'stepz'; did you mean 'steps'"),
        ("[detect]\ncnof = 1", "'detect.cnof'; did you mean 'conf'"),
        ("[train.losses]\nstlye = 1", "'losses.stlye'; did you mean 'style'"),
        ("steps = 0", "steps: .* greater than or equal to 1"),
        ('out = ""', "'out' is empty"),
        ("steps = ", "Invalid value"),
    ],
)
def test_a_mistake_in_a_file_is_named(tmp_path, text, message):
    with pytest.raises(UsageError, match=rf"a\.toml: .*{message}"):
        configure("train", put(tmp_path / "a.toml", text), {})


def test_a_bare_command_uses_the_folders_file_or_says_what_to_pass(cli, tmp_path):
    for command, hint in (("dehaze", "SOURCE"), ("train", "--clear"), ("evaluate", "--hazy")):
        result = cli(command)
        assert result.exit_code == 2 and hint in result.stderr
    hazy_folder(tmp_path / "in")
    put(tmp_path / "hazewatch.toml", 'source = "in"')
    assert cli("dehaze").exit_code == 0


@pytest.mark.parametrize("recipe", sorted(ROOT.glob("pipelines/**/*.toml")), ids=lambda p: p.name)
def test_every_shipped_file_is_valid(recipe):
    command = "train" if "[train]" in recipe.read_text() else "detect"
    settings = configure(command, recipe, {})
    assert settings.out is None or settings.out.is_relative_to(recipe.parent)


def test_the_multi_camera_file_works(cli, tmp_path, red_cars):
    put(tmp_path / "srv/cameras.toml", (ROOT / "pipelines/cameras.toml").read_text())
    save(tmp_path / "srv/archive/harbour/2026/03/01/20260301_0600.jpg", scene())
    options = ["--detector", red_cars, "--classes", "car"]
    assert cli("detect", "--config", "srv/cameras.toml", *options).exit_code == 0
    [row] = rows(tmp_path / "srv/results/detect/frames.csv")
    assert (row["camera"], row["captured_at"]) == ("harbour", "2026-03-01T06:00:00+01:00")
