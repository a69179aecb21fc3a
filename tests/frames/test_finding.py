import pytest
from samples import put

from hazewatch.errors import HazewatchError
from hazewatch.frames.finding import find, pair_images


def test_junk_loops_and_results_are_skipped(tmp_path):
    wanted = ["a/1.jpg", "b/2.JPEG"]
    junk = ["._1.jpg", ".DS_Store", "Thumbs.db", "@eaDir/1.jpg", "out/1.jpg"]
    for name in [*wanted, *junk, "old/1.jpg", "old/ledger.sqlite"]:
        put(tmp_path / "in" / name, "x")
    put(tmp_path / "neighbour.jpg", "x")
    for link, target in [("a/loop", "in"), ("0-alias", "in/b"), ("up", "."), ("x.jpg", "in/x.jpg")]:
        (tmp_path / "in" / link).symlink_to(tmp_path / target)
    assert sorted(each.name for each in find(tmp_path / "in", skip=[tmp_path / "in/out"])) == wanted


def test_a_camera_linked_in_from_elsewhere_is_followed(tmp_path):
    put(tmp_path / "share/1.jpg", "x")
    (tmp_path / "in").mkdir()
    (tmp_path / "in/north").symlink_to(tmp_path / "share")
    assert [each.name for each in find(tmp_path / "in")] == ["north/1.jpg"]


def test_pairs_follow_the_naming_of_public_sets(tmp_path):
    twins = {"a.jpg": "a.png", "0001_0.8_0.2.jpg": "0001.png", "01_hazy.png": "01_GT.png"}
    for hazy, clear in twins.items():
        put(tmp_path / "hazy" / hazy, "x")
        put(tmp_path / "clear" / clear, "x")
    pairs = pair_images(tmp_path / "hazy", tmp_path / "clear")
    assert {name: clear.name for name, (_, clear) in pairs.items()} == twins
    put(tmp_path / "hazy/lonely.jpg", "x")
    with pytest.raises(HazewatchError, match=r"lonely\.jpg"):
        pair_images(tmp_path / "hazy", tmp_path / "clear")
