"""A model on a GPU, which is given again and again."""

import copy

import numpy as np
import pytest
import torch

import kiln
from tests.mujoco.models import WORKSHOP, colors_of, data_of, model_of, renderer_of, share_apart

pytestmark = [
    pytest.mark.parametrize("tensors_place", ["gpu"], indirect=True),
    pytest.mark.usefixtures("tensors_place"),
]

FIELDS = ("tex_data", "mesh_vert", "hfield_data", "cam_fovy", "geom_rgba")


@pytest.fixture
def model():
    return model_of(WORKSHOP.replace('"128"', '"512"'))


def tensors_of(model):
    arrays = {name: np.array(getattr(model, name)) for name in FIELDS}
    return {
        n: torch.from_numpy(a.astype("f4") if a.dtype == "f8" else a) for n, a in arrays.items()
    }


def assert_draws(session, renderer, models):
    for colors, model in zip(colors_of(renderer), models, strict=True):
        assert share_apart(colors, colors_of(renderer_of(session, model))[0]) < 0.0005


def test_only_what_differs_is_downloaded(kiln_session, model, monkeypatch):
    renderer, data, tensors = renderer_of(kiln_session, model), data_of(model), tensors_of(model)
    renderer.update(data, tensors)
    numpy, sizes = kiln.Buffer.numpy, []

    def counted(buffer, **options):
        sizes.append(buffer.nbytes)
        return numpy(buffer, **options)

    monkeypatch.setattr(kiln.Buffer, "numpy", counted)
    renderer.update(data, {"cam_fovy": tensors["cam_fovy"]})
    renderer.update(data, tensors)
    assert sum(sizes) < model.ntexdata / 100

    for holder in (tensors["tex_data"], model.tex_data):
        holder[:30_000], holder[-1] = 7, 7
    renderer.update(data, tensors)
    assert 30_000 < sum(sizes) < 60_000
    assert_draws(kiln_session, renderer, [model])


def test_the_same_model_is_drawn_again_after_any_other(kiln_session, model):
    other = copy.copy(model)
    for name in FIELDS:
        getattr(other, name)[...] = getattr(model, name) * 0.6
    other.geom_rgba[:, 3] = 1
    models, data, random = [model, other], data_of(model), np.random.default_rng(0)
    pictures = np.stack([colors_of(renderer_of(kiln_session, each))[0] for each in models])
    renderer, expected = renderer_of(kiln_session, model, worlds=2), np.zeros(2, int)
    for _ in range(80):
        which = random.integers(2, size=2)
        first, second = (tensors_of(models[each]) for each in which)
        for_all = [first, first, models[which[0]]]
        for_each = [
            {n: torch.stack([first[n], second[n]]) for n in FIELDS},
            [models[w] for w in which],
        ]
        way, mask = random.integers(5), [None, [True, False], [False, True]][random.integers(3)]
        renderer.update(data, [*for_all, *for_each][way], mask=mask)
        expected = np.where(mask or True, which[0] if way < len(for_all) else which, expected)
        assert max(map(share_apart, colors_of(renderer), pictures[expected])) < 0.0005


def test_zeros_in_another_layout_are_a_change(kiln_session, model):
    renderer, data = renderer_of(kiln_session, model, worlds=2), data_of(model)
    zeros = {"hfield_data": torch.zeros(2, model.nhfielddata)}
    for given in (zeros, tensors_of(model), zeros):
        renderer.update(data, given)
    model.hfield_data = 0
    assert_draws(kiln_session, renderer, [model, model])


def test_a_change_that_was_refused_is_refused_again(kiln_session, model):
    renderer, data, tensors = renderer_of(kiln_session, model), data_of(model), tensors_of(model)
    renderer.update(data, tensors)
    tensors["tex_data"][:] = model.tex_data = 99
    tensors["geom_rgba"] += 2
    for _ in range(2):
        with pytest.raises(kiln.InvalidArgumentError, match="takes 0 to 1"):
            renderer.update(data, tensors)
    tensors["geom_rgba"] = tensors_of(model)["geom_rgba"]
    renderer.update(data, tensors)
    assert_draws(kiln_session, renderer, [model])


def test_a_change_whose_download_was_interrupted_is_not_lost(kiln_session, model, monkeypatch):
    renderer, data, tensors = renderer_of(kiln_session, model), data_of(model), tensors_of(model)
    renderer.update(data, tensors)
    tensors["tex_data"][:] = model.tex_data = 99

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(kiln.Buffer, "numpy", interrupt)
        with pytest.raises(KeyboardInterrupt):
            renderer.update(data, tensors)
    renderer.update(data, tensors)
    assert_draws(kiln_session, renderer, [model])
