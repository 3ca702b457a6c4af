"""Specialisation, blocks, wide and narrow numbers, statistics and other architectures."""

import numpy as np
import pytest

import kiln

SPECIAL = """
[anyValueSize(8)] interface IShape { int sides(); }
struct Triangle : IShape { int sides() { return 3; } }
struct Square : IShape { int sides() { return 4; } }
extern static const bool kFlag;
extern static const float kScale;
extern struct Chosen : IShape;
struct Inner { half small; RWStructuredBuffer<half> halves; }
struct Outer { uint64_t large; double exact; ConstantBuffer<Inner> inner; }
ParameterBlock<Outer> outer;

[shader("compute")] [numthreads(1, 1, 1)]
void special<T : IShape, let N : int>(uniform uint id, RWStructuredBuffer<int64_t> seen) {
  Chosen chosen;
  T given;
  seen[0] = kFlag ? int(kScale * 4) : 0;
  seen[1] = chosen.sides();
  seen[2] = given.sides() * N;
  seen[3] = createDynamicObject<IShape>(id, 0).sides();
  seen[4] = int64_t(outer.large + 1);
  seen[5] = int64_t(outer.exact);
  outer.inner.halves[0] = outer.inner.small * 3.0h;
}"""

SHARE = """
groupshared float shared[64];
[shader("compute")] [numthreads(64, 1, 1)]
void share(uint lane : SV_GroupIndex, RWStructuredBuffer<float> x) {
  shared[lane] = x[lane];
  GroupMemoryBarrierWithGroupSync();
  x[lane] = shared[63 - lane];
}"""


def test_specialisation_blocks_half_and_64_bits(kiln_session):
    kernel = kiln_session.compile(
        SPECIAL,
        "special",
        constants={"kFlag": True, "kScale": np.float32(2.5)},
        types={"Chosen": kiln.Conformance("Square", "IShape")},
        generic_arguments=["Triangle", 5],
        conformances=[
            kiln.Conformance("Triangle", "IShape", 9),
            kiln.Conformance("Square", "IShape", 7),
        ],
        label="mine",
    )
    seen, halves = (
        kiln_session.buffer(shape=6, dtype="i8"),
        kiln_session.buffer(shape=1, dtype="f2"),
    )
    inner = {"small": np.float16(0.1), "halves": halves}
    args = {"id": 7, "outer": {"large": 2**62, "exact": 2.0**40 + 1, "inner": inner}}
    kiln_session.dispatch(kernel, 1, args | {"seen": seen})
    assert seen.numpy().tolist() == [10, 4, 15, 4, 2**62 + 1, 2**40 + 1]
    assert halves.numpy() == np.float16(0.1) * np.float16(3)
    with pytest.raises(kiln.Error, match="kernel 'mine'"):
        kiln_session.dispatch(kernel, 1, args | {"seen": seen[:1]}).wait()


def test_a_check_fills_the_cache_and_has_the_kernels_statistics(kiln_session, tmp_path):
    path = tmp_path / "share.slang"
    path.write_text(SHARE)
    report = kiln_session.check_file(path, line_info=True)
    assert (report.backend, report.group_size) == ("cpu", (64, 1, 1))
    assert report.statistics.shared_bytes == 64 * 4
    kernel = kiln_session.compile_file(path, line_info=True)
    assert (kernel.cached, kernel.statistics) == (True, report.statistics)


def test_a_check_for_an_adapter_that_is_not_there(kiln_session):
    report = kiln_session.check(SHARE, architecture="sm_90", max_registers=24)
    assert (report.backend, report.architecture, report.entry) == ("cuda", "sm_90", "share")
    assert 0 < report.statistics.registers <= 24


def test_wrong_options_are_refused_by_name(kiln_session):
    for options, words in [
        ({"constants": {"k": None}}, "constant 'k' takes a finite number"),
        ({"constants": ["k"]}, "constants takes a mapping"),
        ({"types": {"T": "Square"}}, "type 'T' takes a kiln.Conformance"),
        ({"generic_arguments": "Square"}, "generic_arguments takes a list"),
        ({"max_registers": 1}, "registers"),
        ({"architecture": "z80"}, "z80"),
    ]:
        with pytest.raises(kiln.Error, match=words):
            kiln_session.check(SHARE, **options)


def test_a_constant_keeps_its_value_or_is_refused(kiln_session):
    source = """extern static const double kWide; extern static const int kWhole;
    [shader("compute")] [numthreads(1, 1, 1)]
    void main(RWStructuredBuffer<double> result) { result[0] = kWide * kWhole; }"""
    kernel = kiln_session.compile(source, constants={"kWide": np.pi, "kWhole": 2})
    result = kiln_session.buffer(shape=1, dtype="f8")
    kiln_session.dispatch(kernel, 1, {"result": result})
    assert result.numpy()[0] == 2 * np.pi
    with pytest.raises(kiln.Error, match=r"'kWhole' \(int\) takes a whole number, not 2.5"):
        kiln_session.compile(source, constants={"kWide": 1, "kWhole": 2.5})


def test_a_size_is_not_taken_for_data(kiln_session):
    with pytest.raises(kiln.Error, match="shape=16"):
        kiln_session.buffer(16)
