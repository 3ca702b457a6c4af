"""Each limit can fail, and fails alone."""

import numpy as np
import pytest

from tests.frameworks import agreement

SITE = np.s_[10:16, 10:16]


def view():
    segmentation = np.full((100, 100, 2), -1)
    segmentation[SITE] = (3, 6)
    color = np.full((100, 100, 3), 100, np.uint8)
    color[SITE] = 200
    return {"color": color, "depth": np.full((100, 100), 2.0), "segmentation": segmentation}


@pytest.mark.parametrize(
    ("output", "where", "value", "faults"),
    [
        ("color", np.s_[20:], 98, []),
        ("color", np.s_[20:], 97, ["mean"]),
        ("color", np.s_[20:23, :, 0], 117, []),
        ("color", np.s_[20:24, :, 0], 116, []),
        ("color", np.s_[20:24, :, 0], 117, ["far pixels"]),
        ("color", SITE, 100, ["object"]),
        ("depth", np.s_[:], 2.0019, []),
        ("depth", np.s_[:2], 2.0021, ["depth"]),
        ("depth", np.s_[:2], np.nan, ["depth"]),
        ("segmentation", np.s_[:1, :, 1], 5, []),
        ("segmentation", np.s_[:2, :, 1], 5, ["segmentation"]),
        ("segmentation", SITE, (3, 5), ["missing [(3, 6)]"]),
    ],
)
def test_a_change_breaks_its_limit(output, where, value, faults):
    ours = view()
    ours[output][where] = value
    assert agreement.measure(view(), ours).faults() == faults


def test_a_feature_of_one_pixel_is_missed():
    real = view()
    real["color"][50, 50] = 110
    assert agreement.measure(real, real, plain=view()["color"]).faults() == []
    assert agreement.measure(real, view(), plain=view()["color"]).faults() == ["feature"]


def test_a_picture_of_another_size_is_refused():
    with pytest.raises(ValueError, match="Kiln drew"):
        agreement.measure(view(), {name: picture[:1] for name, picture in view().items()})
