from samples import save, scene

from hazewatch.training import datasets


def test_the_cache_holds_as_many_images_as_fit_and_the_rest_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "_CACHE_BYTES", 3 * scene().nbytes)
    paths = [save(tmp_path / f"{number}.png", scene(number)) for number in range(5)]
    load = datasets.cached_loader([datasets.Scene(path, None, None) for path in paths], 512)
    assert [load(path) is load(path) for path in paths] == [True] * 3 + [False] * 2
    assert all((load(path) == scene(number)).all() for number, path in enumerate(paths))
