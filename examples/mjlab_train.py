"""mjlab's own `train` command, with its cameras and ray sensors drawn by Kiln.

`python mjlab_train.py Mjlab-Lift-Cube-Yam-Rgb --env.scene.num-envs 1024`
"""

from mjlab.scripts import train

import kiln.mjlab

if __name__ == "__main__":
    kiln.mjlab.install()
    train.main()
