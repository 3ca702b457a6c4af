"""How data from Python and from other libraries is read."""

from kiln import _sources


def test_a_tensor_off_the_current_device_is_asked_where_it_is():
    class OnSecondAmdGpu:
        @property
        def __cuda_array_interface__(self):
            return {"typestr": "<f4", "shape": (3,), "data": (4096, False)}

        def __dlpack_device__(self):
            return 10, 1

        def __dlpack__(self, **_):
            raise BufferError("cannot export a tensor on another device")

    tensor = _sources.to_source(OnSecondAmdGpu(), None)
    assert (tensor.backend, tensor.ordinal, tensor.address) == ("hip", 1, 4096)
