import math
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import torch
from huggingface_hub import constants

from hazewatch.errors import HazewatchError
from hazewatch.training import losses

# One image of two channels, each 1×2.
A = torch.tensor([[[[1.0, 2.0]], [[3.0, 4.0]]]])
B = torch.tensor([[[[1.0, 0.0]], [[0.0, 4.0]]]])
THREE_IN_FOUR = torch.full((1, 1, 2, 2), math.log(3))  # the logit of 0.75


def test_adversarial():
    logits = [THREE_IN_FOUR, torch.zeros(1, 1, 1, 1)]
    assert losses.adversarial_loss(logits) == pytest.approx(-(math.log(0.75) + math.log(0.5)) / 2)


def test_discriminator():
    loss = losses.discriminator_loss([THREE_IN_FOUR], [THREE_IN_FOUR])
    assert loss == pytest.approx(-math.log(0.75) - math.log(0.25))


def test_perceptual():
    assert losses.perceptual_loss([A, A], [B, A + 1]) == pytest.approx((4 + 9) / 4 + 1)


def test_style():
    assert losses.gram(A).tolist() == [[[5 / 4, 11 / 4], [11 / 4, 25 / 4]]]
    # B's Gram matrix is [[1, 0], [0, 16]] / 4.
    assert losses.style_loss([A], [B]) == pytest.approx((4**2 + 2 * 11**2 + 9**2) / 16)


def test_feature_regularisation_pulls_only_the_hazy_side():
    hazy, clear = A.clone().requires_grad_(), B.clone().requires_grad_()
    loss = losses.feature_loss([hazy], [clear])
    loss.backward()
    assert loss.item() == pytest.approx((2 + 3) / 4)
    assert hazy.grad.any() and clear.grad is None


def test_pixel_and_smoothness():
    assert losses.pixel_loss(A / 4, B / 4) == pytest.approx(math.sqrt(13 / 4) / 4)
    white = torch.ones_like(A)
    assert losses.pixel_loss(white + 0.5, white) == pytest.approx(0.5 / 5)
    assert losses.smoothness_loss(torch.tensor([[[[0.0, 1.0], [2.0, 3.0]]]])) == pytest.approx(
        2 + 1
    )


def test_retention():
    before, now = torch.tensor([1.0, 0.5, 0.5]), torch.tensor([0.25, 0.5, 0.75])
    divergence = math.log(4) + 0 + (math.log(0.5 / 0.75) + math.log(0.5 / 0.25)) / 2
    assert losses.retention_loss(now, before) == pytest.approx(divergence / 2)
    assert losses.retention_loss(now[:0], before[:0]) == 0  # every class is labelled
    assert losses.retention_loss(now * math.nan, before).isnan()  # for the loop to report


def test_exposure_counts_only_darkening_past_half_and_clipping():
    hazy = torch.full((1, 3, 16, 16), 0.6)
    values = [
        losses.exposure_loss(torch.full_like(hazy, level), hazy) for level in (0.4, 0.2, 1.25)
    ]
    assert values == pytest.approx([0, 0.1, 0.25], abs=1e-6)


@pytest.mark.parametrize(
    ("hazy", "dehazed", "foreign"),
    [
        ((0.6, 0.6, 0.6), (0.2, 0.2, 0.2), 0),  # grey, darker
        ((0.62, 0.6, 0.58), (0.44, 0.4, 0.36), 0),  # orange, twice as deep
        ((0.62, 0.6, 0.58), (0.4, 0.4, 0.4), 0),  # orange, made grey
        ((0.6, 0.6, 0.6), (0.3, 0.4, 0.5), 0.1),  # grey, made blue
        ((0.62, 0.6, 0.58), (0.3, 0.4, 0.5), 0.1),  # orange, made blue
        ((0.62, 0.6, 0.58), (0.55, 0.4, 0.25), 0.1),  # orange, far too deep
    ],
)
def test_cast_counts_only_colour_that_the_fog_did_not_have(hazy, dehazed, foreign):
    hazy, dehazed = (torch.tensor(x).view(1, 3, 1, 1).expand(1, 3, 16, 16) for x in (hazy, dehazed))
    expected = max(foreign * 2**0.5 - 0.01, 0)
    assert losses.cast_loss(dehazed, hazy).item() == pytest.approx(expected, abs=1e-5)


def test_a_mirror_without_the_model_gives_a_clear_error_whatever_the_timeout(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as mirror:
        threading.Thread(target=mirror.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{mirror.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{filename}")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", tmp_path)
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
        with pytest.raises(HazewatchError, match="cannot download timm/resnet18"):
            losses.pretrained("resnet18.a1_in1k", "likeness")
        mirror.shutdown()
