"""Calls' signatures, and the converter that takes their keywords to the C++ client."""

import inspect

import numpy as np
import pytest

import kiln

CALLS = {
    f"{owner.__name__}.{name}": method
    for owner in (kiln.Session, kiln.Scene)
    for name, method in inspect.getmembers(owner, inspect.isfunction)
    if not name.startswith("_")
}
EMPTY_KERNEL = '[shader("compute")] [numthreads(1, 1, 1)] void nothing() {}'


class Unusable:
    def __bool__(self):
        raise TypeError("it is neither true nor false")


def keywords_of(call):
    parameters = inspect.signature(call).parameters.values()
    return {each.name: each.default for each in parameters if each.kind == each.KEYWORD_ONLY}


@pytest.mark.parametrize("name", CALLS)
def test_a_signature_lists_every_keyword_with_its_default(name):
    kinds = {each.kind for each in inspect.signature(CALLS[name]).parameters.values()}
    assert inspect.Parameter.VAR_KEYWORD not in kinds
    assert inspect.Parameter.empty not in keywords_of(CALLS[name]).values()


def test_calls_of_one_family_have_the_same_keywords_and_describe_them():
    shapes = [call for call in CALLS.values() if "casts_shadow" in keywords_of(call)]
    lights = [call for call in CALLS.values() if "shadow" in keywords_of(call)]
    compiles = [call for call in CALLS.values() if "fast_math" in keywords_of(call)]
    for model, family in [
        (kiln.Scene.add_box, shapes),
        (kiln.Scene.add_directional_light, lights),
        (kiln.Session.compile, compiles),
        *(
            (call, [])
            for call in (kiln.Session.material, kiln.Scene.add_camera, kiln.Scene.add_lidar)
        ),
    ]:
        for keyword, default in keywords_of(model).items():
            assert f"{keyword}: " in model.__doc__
            assert [keywords_of(call)[keyword] for call in family] == [default] * len(family)


def test_every_keyword_is_read_and_refused_by_its_name(kiln_session, tmp_path):
    """The converter passes over a key that no field has, so this finds a misspelt one."""
    session, scene = kiln_session, kiln_session.scene()
    (tmp_path / "one.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    rays = {"directions": [(1, 0, 0)]}
    beams = {"elevations_degrees": [0], "columns": 4}
    for call, needed in [
        (session.compile, {"source": EMPTY_KERNEL}),
        (session.event, {}),
        (session.material, {}),
        (session.scene, {}),
        (scene.add_capsule, {"radius": 1, "half_length": 1}),
        (scene.add_model, {"model": session.load(tmp_path / "one.obj")}),
        (scene.add_spot_light, {"position": (0, 0, 1), "direction": (0, 0, -1)}),
        (scene.add_camera, {"width": 1, "height": 1}),
        (scene.add_lidar, beams),
        (scene.add_ray_queries, {"shape": 1}),
    ]:
        for keyword in inspect.signature(call).parameters:
            others = rays if keyword in ("directions", "origins", "times") else needed
            with pytest.raises(kiln.InvalidArgumentError, match=keyword):
                call(**others | {keyword: Unusable()})


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"position": {1, 2, 3}}, "position takes 3 numbers, not {1, 2, 3}"),
        ({"position": "123"}, "position takes 3 numbers, not '123'"),
        ({"position": np.zeros((3, 1))}, "position takes 3 numbers"),
        ({"position": np.array(1.0)}, "position takes 3 numbers"),
        ({"position": None}, "position takes 3 numbers, not None"),
        ({"near": np.ones(1)}, "near takes a number"),
        ({"near": np.str_("1")}, "near takes a number"),
        ({"near": 10**400}, "near takes a number"),
        ({"body": 0.0}, "body takes a whole number from 0 to 4294967295, not 0.0"),
        ({"ignore_bodies": [0, 2**32]}, r"ignore_bodies\[1\] takes a whole number .* 4294967296"),
        ({"shadows": np.ones(2)}, "shadows takes True or False"),
        ({"encoding": "default"}, "encoding takes one of 'srgb', 'linear', not 'default'"),
        ({"label": "\ud800"}, "label takes text that UTF-8 can encode"),
    ],
)
def test_a_value_of_the_wrong_type_is_refused(kiln_session, keywords, words):
    with pytest.raises(kiln.InvalidArgumentError, match=words):
        kiln_session.scene().add_camera(1, 1, **keywords)


def test_numpys_values_and_any_iterable_are_taken(kiln_session):
    camera = kiln_session.scene(bodies=1).add_camera(
        np.int64(2),
        np.uint8(1),
        body=np.array(0),
        position=np.arange(6)[::2],
        near=np.float16(0.5),
        outputs=(name for name in ("depth", "label")),
        ignore_bodies={0},
    )
    assert camera.mounts.numpy().tolist() == [[0, 2, 4, 1, 0, 0, 0]]
    assert {name: each.shape for name, each in camera.outputs.items()} == {
        "depth": (1, 1, 2),
        "label": (1, 1, 2),
    }
