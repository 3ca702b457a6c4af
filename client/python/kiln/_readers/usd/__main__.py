"""Sends a stage to client/import/formats/usd. It takes the file, and the limits on nodes."""

import os
import sys

from kiln._parent import Parent
from kiln._readers import confine

_SETTINGS = {
    # A thread for each of a large machine's cores would not fit in the limit on memory.
    "PXR_WORK_THREAD_LIMIT": "4",
    "TF_ENV_SETTING_ALERTS_ENABLED": "0",
}


def main() -> None:
    # First, since USD's libraries alone may not fit in the limits that were inherited.
    confine(seconds=600, gigabytes=16)
    os.environ.update(_SETTINGS)
    from pxr import Tf  # noqa: PLC0415

    from kiln._readers.usd import _model, _prims, _stage  # noqa: PLC0415

    file, most_nodes, most_depth = sys.argv[1:]
    model = _model.Model(Parent(), int(most_nodes), int(most_depth))
    sys.setrecursionlimit(8 * model.most_depth)
    try:
        _prims.add_stage(model, _stage.open_stage(file, model))
    except Tf.ErrorException as error:
        model.fail("; ".join(cause.commentary for cause in error.args[:2]))
    except _model.RefusalError as error:
        model.fail(str(error))
    except MemoryError:
        model.fail("reading it takes more memory than is allowed")
    except (TypeError, ValueError, IndexError, AttributeError) as error:
        # USD gives an attribute whatever type its file says.
        model.fail(f"a value is not of the type that its schema has: {error}")


if __name__ == "__main__":
    main()
