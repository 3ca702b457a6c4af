"""What a test needs to run on the stand-in for HIP."""

FAKE_HIP = "//tests/doubles:libfake_hip.so"

FAKE_HIP_ENV = {"KILN_HIP_LIBRARY": "$(rootpath {})".format(FAKE_HIP)}
