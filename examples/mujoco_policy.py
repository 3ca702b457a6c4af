"""Teaches a PyTorch policy to point a MuJoCo arm at a ball that it only sees in pictures.

`./dev python examples/mujoco_policy.py`. The policy reads the daemon's own memory: no picture is
copied. With MuJoCo Warp's data in place of the list of `MjData`, no pose leaves the GPU either.
"""

import argparse

import mujoco
import numpy as np
import torch

import kiln
import kiln.mujoco

SIZE = 32
SUBSTEPS = 10
EPISODE_STEPS = 5

MODEL = """
<mujoco>
  <option timestep="0.01" integrator="implicitfast"><flag contact="disable"/></option>
  <worldbody>
    <camera name="above" pos="0.3 0 1.6"/>
    <light type="directional" dir="0.3 0.2 -1"/>
    <geom type="plane" size="0 0 1" rgba="0.3 0.35 0.4 1"/>
    <body mocap="true"><geom size="0.1" rgba="1 0.2 0.1 1"/></body>
    <body pos="0 0 0.1">
      <joint name="shoulder"/>
      <geom type="capsule" fromto="0 0 0  0.35 0 0" size="0.04" rgba="0.2 0.6 1 1"/>
    </body>
  </worldbody>
  <actuator><position joint="shoulder" kp="100" dampratio="1"/></actuator>
</mujoco>"""


def make_policy() -> torch.nn.Module:
    return torch.nn.Sequential(
        torch.nn.Conv2d(3, 8, 4, stride=4),
        torch.nn.ReLU(),
        torch.nn.Flatten(),
        torch.nn.Linear(8 * (SIZE // 4) ** 2, 1),
    )


def train(session: kiln.Session, worlds: int, episodes: int) -> None:
    model = mujoco.MjModel.from_xml_string(MODEL)
    states = [mujoco.MjData(model) for _ in range(worlds)]
    renderer = kiln.mujoco.Renderer(session, model, worlds=worlds, cameras={"above": (SIZE, SIZE)})
    # A view, made once: every frame lands in it.
    pixels = torch.from_dlpack(renderer.cameras["above"].outputs["color"])

    policy = make_policy().to(pixels.device)
    optimizer = torch.optim.Adam(policy.parameters(), lr=3e-3)
    random = np.random.default_rng(0)
    for episode in range(episodes):
        bearings = random.uniform(-1.2, 1.2, worlds)
        for data, bearing in zip(states, bearings, strict=True):
            data.mocap_pos = 0.55 * np.cos(bearing), 0.55 * np.sin(bearing), 0.1
            mujoco.mj_forward(model, data)
        teacher = torch.tensor(bearings, dtype=torch.float32, device=pixels.device)

        for _ in range(EPISODE_STEPS):
            renderer.update(states)
            renderer.render()  # On a GPU, PyTorch's stream waits for it, and Python goes on.
            actions = policy(pixels.permute(0, 3, 1, 2) / 255 - 0.5)[:, 0]
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(actions, teacher).backward()
            optimizer.step()
            for data, action in zip(states, actions.tolist(), strict=True):
                data.ctrl = action
                mujoco.mj_step(model, data, SUBSTEPS)
                mujoco.mj_forward(model, data)  # A step leaves the poses from before its end.

        miss = np.abs([data.qpos[0] for data in states] - bearings).mean()
        print(f"episode {episode}: the arms miss by {np.degrees(miss):.1f} degrees")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", type=int, default=64)
    parser.add_argument("--episodes", type=int, default=30)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    with kiln.LocalDaemon() as daemon, kiln.connect(daemon.address) as session:
        train(session, arguments.worlds, arguments.episodes)


if __name__ == "__main__":
    main()
