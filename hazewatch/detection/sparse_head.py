"""A YOLO head that works out boxes only in the cells where it sees an object.

Boxes take a quarter of a small YOLO's time, and nearly all are thrown away. The rest are the same.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


def likely_rows(head: Any, maps: list[Tensor], confidence: Tensor) -> Tensor:
    """What `head` makes of `maps`, for the cells that reach `confidence` in any of the frames."""
    scores, masks, cells, anchors, strides = [], [], [], [], []
    for branch, features, stride in zip(head.cv3, maps, head.stride.tolist(), strict=True):
        logits = branch(features)
        likely = logits.amax((0, 1)).sigmoid() >= confidence
        likely = F.pad(likely.flatten()[1:].float(), (1, 0), value=1)  # so that none is empty
        masks.append(likely.view(logits.shape[2:]))
        cells.append(masks[-1].nonzero())
        scores.append(_by_cell(logits)[:, likely.nonzero()[:, 0]].transpose(1, 2).contiguous())
        anchors.append(cells[-1].flip(1) + 0.5)
        strides.append(torch.ones_like(anchors[-1][:, 0]) * stride)
    branches: dict[str, list[Any]] = {
        name: [partial(_branch_at, *each) for each in zip(levels, masks, cells, strict=True)]
        for name, levels in head.one2many.items()
    }
    branches["cls_head"] = [lambda _, known=known: known for known in scores]
    raw = head.forward_head(maps, **branches)
    distances = raw["boxes"].float()
    if head.reg_max > 1:  # each side is a distribution over distances
        odds = distances.transpose(1, 2).unflatten(2, (4, head.reg_max)).softmax(3)
        distances = (odds * torch.arange(head.reg_max, device=odds.device)).sum(3).transpose(1, 2)
    boxes = head.decode_bboxes(distances, torch.cat(anchors).T[None], raw.get("angle"))
    angles = [raw["angle"]] if "angle" in raw else []
    return torch.cat([boxes * torch.cat(strides), raw["scores"].sigmoid(), *angles], dim=1)


def _branch_at(branch: Any, mask: Tensor, cells: Tensor, features: Tensor) -> Tensor:
    """Two 3×3 convolutions and a 1×1, as (batch, channels, cells)."""
    first, second, last = branch
    near = F.max_pool2d(mask[None, None], 3, 1, 1)[0, 0]
    hidden = _convolve_at(first, _by_cell(features), torch.ones_like(near), near.nonzero())
    hidden = _convolve_at(second, hidden, near, cells)
    return F.linear(hidden, last.weight.flatten(1), last.bias).transpose(1, 2).contiguous()


def _convolve_at(layer: Any, values: Tensor, held: Tensor, cells: Tensor) -> Tensor:
    """A 3×3 layer at `cells`. `values` has a row for each cell that the mask `held` marks."""
    numbers = F.pad(held.flatten().cumsum(0).view_as(held), (1, 1, 1, 1)).long()  # 0 is outside
    around = torch.tensor([(y, x) for y in range(3) for x in range(3)], device=cells.device)
    places = cells[:, None] + around
    picked = numbers.flatten()[places[..., 0] * numbers.shape[1] + places[..., 1]]
    patches = F.pad(values, (0, 0, 1, 0))[:, picked].flatten(2)
    kernel = layer.conv.weight.permute(0, 2, 3, 1).flatten(1)
    return layer.act(F.linear(patches, kernel, layer.conv.bias))


def _by_cell(features: Tensor) -> Tensor:
    return features.permute(0, 2, 3, 1).flatten(1, 2)
