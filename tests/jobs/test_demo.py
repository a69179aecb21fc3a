from hazewatch.detection.loading import DownloadError
from hazewatch.jobs import demo


def test_the_demo_says_what_it_swaps_and_what_is_synthetic(cli, yolo, tmp_path, monkeypatch):
    def out_of_reach(name):
        raise DownloadError(name)

    monkeypatch.setattr(demo, "locate_detector", out_of_reach)
    monkeypatch.setattr(demo, "FALLBACK_DETECTOR", str(yolo))
    result = cli("demo")
    assert result.exit_code == 0
    assert "cannot be downloaded; using" in result.stderr and "synthetic" in result.stderr
    assert (tmp_path / "runs/demo/bus-before-after.jpg").exists()
    assert "synthetic" in (tmp_path / "runs/demo/report.html").read_text()
