"""Noise whose seed is left out."""

import multiprocessing

import numpy as np
import pytest

import kiln

NOISE = kiln.RangeNoise(stddev=0.01)


def floor_camera(session, noise=NOISE):
    scene = session.scene()
    scene.add_plane()
    return scene.add_camera(8, 8, position=(0, 0, 1), outputs="depth", noise=noise)


def depths(camera):
    return camera.render()["depth"].numpy()


def send_depths(address, pipe):
    with kiln.connect(address) as session:
        pipe.send(depths(floor_camera(session)))


def test_each_sensor_gets_a_fresh_seed_which_repeats_its_noise(session):
    first, second = floor_camera(session), floor_camera(session)
    drawn = depths(first)
    assert (drawn != depths(second)).mean() > 0.9
    again = floor_camera(session, kiln.RangeNoise(stddev=0.01, seed=first.noise_seed))
    np.testing.assert_array_equal(depths(again), drawn)
    assert floor_camera(session, kiln.RangeNoise(stddev=0.01, seed=0)).noise_seed == 0
    assert floor_camera(session, None).noise_seed is None
    scene = session.scene()
    lidars = [scene.add_lidar(elevations_degrees=[0], columns=1, noise=NOISE) for _ in range(2)]
    assert len({lidar.noise_seed for lidar in lidars}) == 2


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_environments_draw_different_noise(kiln_daemon):
    fork = multiprocessing.get_context("fork")
    drawn = []
    for _ in range(2):
        ours, theirs = fork.Pipe()
        child = fork.Process(target=send_depths, args=(kiln_daemon.address, theirs))
        child.start()
        theirs.close()
        drawn.append(ours.recv())
        child.join()
    assert (drawn[0] != drawn[1]).mean() > 0.9
