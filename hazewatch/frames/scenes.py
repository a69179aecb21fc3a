"""GeoTIFF scenes, read and written a window at a time."""

import contextlib
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import TiffImagePlugin

from hazewatch.errors import FrameError, missing_extra
from hazewatch.frames.pixels import Pixels, fitted_size, to_8_bits

MAX_SCENE_SIDE = 100_000
_GEO_TAGS = {33550, 33922, 34264, 34735, 50844}  # scale, tie points, matrix, keys, RPCs
_WINDOW = 2048
_OVERVIEW = 2048
_LOSSY = ("jpeg", "webp", "jxl")

Change = Callable[[Pixels, int, int], Pixels]  # pixels, left, top


def sidecars(path: Path) -> list[Path]:
    """The files beside a scene that hold its georeferencing or mask."""
    names = [f"{path.stem}.{suffix}" for suffix in ("tfw", "TFW", "prj")]
    names += [f"{path.name}.{suffix}" for suffix in ("aux.xml", "msk")]
    return [each for each in map(path.with_name, names) if each.exists()]


def is_geotiff(path: Path) -> bool:
    if path.suffix.lower() not in (".tif", ".tiff"):
        return False
    if sidecars(path):
        return True
    try:
        with path.open("rb") as file:
            header = file.read(16)
            tags = TiffImagePlugin.ImageFileDirectory_v2(
                header if b"+" in header[2:4] else header[:8]
            )
            file.seek(tags.next)
            tags.load(file)
    except Exception:  # whatever is wrong with it, the image decoder will name it
        return False
    return not _GEO_TAGS.isdisjoint(tags)


@contextlib.contextmanager
def open_scene(path: Path, bands: tuple[int, int, int] | None) -> Iterator[Scene]:
    try:
        import rasterio
    except ImportError as error:
        raise FrameError(path, str(missing_extra("a GeoTIFF", "geo"))) from error
    try:
        with (
            rasterio.Env(GDAL_CACHEMAX=256 << 20),
            rasterio.open(path.absolute(), driver="GTiff") as dataset,
        ):
            yield Scene(path, dataset, bands)
    except rasterio.errors.RasterioIOError as error:
        cause = str(error.__cause__ or error)
        if "write" in f"{error} {cause}".lower():
            raise OSError(f"cannot write the copy of {path}: {cause}") from error
        raise FrameError(path, f"damaged GeoTIFF: {cause}") from error


class Scene:
    """Its colour bands as Pixels: a 12-bit sensor's values are stretched to fill 16 bits."""

    def __init__(self, path: Path, dataset: Any, bands: tuple[int, int, int] | None) -> None:
        self._path, self._dataset = path, dataset
        self.width, self.height = dataset.width, dataset.height
        if max(self.width, self.height) > MAX_SCENE_SIDE:
            raise FrameError(path, f"a side is over the limit of {MAX_SCENE_SIDE} pixels")
        if dataset.dtypes[0] not in ("uint8", "uint16"):
            raise FrameError(
                path, f"{dataset.dtypes[0]} bands: only uint8 and uint16 are supported"
            )
        self._bands = list(bands or self._colour_bands())
        if not all(1 <= band <= dataset.count for band in self._bands):
            raise FrameError(path, f"--bands: it has bands 1 to {dataset.count}")
        self._top = np.iinfo(dataset.dtypes[0]).max
        size = fitted_size(self.width, self.height, min(_OVERVIEW, max(self.width, self.height)))
        raw, valid = self._read(out_shape=size[::-1])
        self._stretch = 1.0
        if self._top > 255 and valid.any():
            self._stretch = self._top / min(
                max(1.05 * np.percentile(raw[valid], 99.9), 1), self._top
            )
        self.overview = to_8_bits(_filled(self._stretched(raw), valid))

    def read(self, left: int, top: int, width: int, height: int) -> Pixels:
        raw, _ = self._read(window=((top, top + height), (left, left + width)))
        return self._stretched(raw)

    def rewrite(self, target: Path, change: Change) -> None:
        """Write the scene with its colour bands changed; everything else stays as it is."""
        import rasterio

        source = self._dataset
        profile = source.profile | {"tiled": True, "blockxsize": 512, "blockysize": 512}
        if predictor := source.tags(ns="IMAGE_STRUCTURE").get("PREDICTOR"):
            profile["predictor"] = predictor
        if profile.get("compress") in _LOSSY:  # which would smear no-data into its neighbours
            profile |= {"compress": "deflate", "photometric": "rgb" if source.count > 2 else None}
        own_mask = [flag.name for flag in source.mask_flag_enums[0]] == ["per_dataset"]
        needed = self.width * self.height * source.count * (1 + (self._top > 255))
        if not profile.get("compress") and shutil.disk_usage(target.parent).free < needed:
            raise OSError(28, "No space left on device")
        options = {"BIGTIFF": "IF_SAFER", "ZLEVEL": 1, "NUM_THREADS": "ALL_CPUS"}
        with rasterio.open(target, "w", **profile | options) as sink:
            _copy_metadata(source, sink)
            for top in range(0, self.height, _WINDOW):
                for left in range(0, self.width, _WINDOW):
                    rows = (top, min(top + _WINDOW, self.height))
                    window = (rows, (left, min(left + _WINDOW, self.width)))
                    sink.write(self._changed(window, change), window=window)
                    if own_mask:
                        sink.write_mask(source.read_masks(1, window=window), window=window)

    def longitudes_and_latitudes(self, points: NDArray) -> NDArray | None:
        """(n, 2) pixel positions in WGS 84; None if the scene names no coordinate system."""
        from rasterio import transform, warp

        control_points, their_crs = self._dataset.gcps
        crs = self._dataset.crs or their_crs
        if not crs or not len(points):
            return None
        mapping = self._dataset.transform if self._dataset.crs else control_points
        x, y = transform.xy(mapping, points[:, 1], points[:, 0], offset="ul")
        return np.column_stack(warp.transform(crs, "EPSG:4326", x, y))

    def _changed(self, window: tuple[tuple[int, int], tuple[int, int]], change: Change) -> NDArray:
        layers = self._dataset.read(window=window)
        raw = cv2.merge([layers[band - 1] for band in self._bands])
        hazy = self._stretched(raw)
        clear = change(hazy, window[1][0], window[0][0])
        if self._stretch != 1:
            # As a difference, so that glints brighter than the stretch keep their excess.
            difference = cv2.subtract(clear, hazy, dtype=cv2.CV_32F) / self._stretch
            clear = cv2.add(raw, difference, dtype=cv2.CV_16U)
        nodata = self._dataset.nodata
        for band, values in dict(zip(self._bands, cv2.split(clear), strict=True)).items():
            if nodata is not None:  # data must not turn into no-data
                values[values == nodata] = nodata + (1 if nodata < self._top else -1)
            valid = self._dataset.read_masks(band, window=window) > 0
            np.copyto(layers[band - 1], values, where=valid)
        return layers

    def _colour_bands(self) -> list[int]:
        named = [each.name for each in self._dataset.colorinterp]
        described = [(text or "").lower() for text in self._dataset.descriptions]
        for names in (described, named):
            if {"red", "green", "blue"} <= set(names):
                return [names.index(colour) + 1 for colour in ("red", "green", "blue")]
        if named in (["gray"], ["gray", "alpha"]):
            return [1, 1, 1]
        if len(named) == 3:
            return [1, 2, 3]
        raise FrameError(
            self._path, "it does not say which bands are red, green and blue: use --bands"
        )

    def _read(self, **where: Any) -> tuple[Pixels, NDArray[np.bool_]]:
        raw = cv2.merge([self._dataset.read(band, **where) for band in self._bands])
        return raw, self._dataset.read_masks(self._bands[0], **where) > 0

    def _stretched(self, raw: Pixels) -> Pixels:
        return raw if self._stretch == 1 else cv2.addWeighted(raw, self._stretch, raw, 0, 0)


def _filled(pixels: Pixels, valid: NDArray[np.bool_]) -> Pixels:
    """No-data would pass for deep shadow, so it is replaced by the scene mirrored at its edge."""
    if valid.all() or not valid.any():
        return pixels
    _, nearest = cv2.distanceTransformWithLabels(
        (~valid).astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    edge = np.argwhere(valid).astype(np.int32)[nearest - 1]
    mirror = (2 * edge - np.indices(valid.shape).transpose(1, 2, 0)).clip(
        0, np.subtract(valid.shape, 1)
    )
    chosen = np.where(valid[mirror[..., 0], mirror[..., 1], None], mirror, edge)
    return pixels[chosen[..., 0], chosen[..., 1]]


def _copy_metadata(source: Any, sink: Any) -> None:
    for namespace in (None, "IMD", "IMAGERY"):
        sink.update_tags(ns=namespace, **source.tags(ns=namespace))
    for band in source.indexes:
        tags = source.tags(band).items()
        sink.update_tags(band, **{k: v for k, v in tags if not k.startswith("STATISTICS_")})
    for name in ("colorinterp", "descriptions", "scales", "offsets", "units"):
        setattr(sink, name, getattr(source, name))
    if source.gcps[0]:
        sink.gcps = source.gcps
    if source.rpcs:
        sink.rpcs = source.rpcs
