"""Slang's operators and intrinsics against NumPy, on edge values.

It needs no other file. For one adapter: `pytest intrinsics_test.py --kiln-adapter cuda`.
"""

import itertools
import os
from fractions import Fraction

import numpy as np
import pytest

import kiln

SLANG_NAMES = {"f2": "half", "f4": "float", "f8": "double"} | {
    f"{kind}{size}": f"{prefix}int{8 * size}_t"
    for kind, prefix in [("i", ""), ("u", "u")]
    for size in [1, 2, 4, 8]
}
INTEGERS = [code for code in SLANG_NAMES if code[0] != "f"]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::kiln.KilnWarning")


@pytest.fixture(scope="session")
def kiln_daemon():
    """As in harness.h, $KILN_TEST_BACKEND may name a back end."""
    only = os.environ.get("KILN_TEST_BACKEND")
    with kiln.LocalDaemon([f"--backends={only}"] if only else []) as daemon:
        yield daemon


def run(session, inputs, body, rows, result_dtype):
    """Runs `body` for each `i`. It sees a buffer `NAMEs` for each input, and calls `put`."""
    count = len(inputs["x"])
    first = SLANG_NAMES[inputs["x"].dtype.str[1:]]
    parameters = "".join(f"StructuredBuffer<S> {name}s, " for name in inputs)
    source = f"""
        typealias S = {first};
        typealias R = {SLANG_NAMES[result_dtype]};
        [Differentiable] float in_degrees(float angle) {{ return degrees(angle); }}
        [noinline] void put(RWStructuredBuffer<R> results, uint at, R value) {{
          results[at] = value;
        }}
        [shader("compute")] [numthreads(1, 1, 1)]
        void main(uint i : SV_DispatchThreadID, {parameters} RWStructuredBuffer<R> results) {{
          uint at = i * {rows};
          {body}
        }}"""
    results = session.buffer(shape=(count, rows), dtype=result_dtype)
    args = {f"{name}s": session.buffer(values) for name, values in inputs.items()}
    session.dispatch(session.compile(source), threads=count, args=args | {"results": results})
    return results.numpy().T


def evaluate(session, inputs, expressions, result_dtype):
    """Each expression's values with scalars, and with vectors, as [2, expressions, inputs].

    `T` is the type of the inputs, and `OF(U)` is that of the same shape with elements of `U`.
    """
    scalars = "".join(f"let {name} = {name}s[i];" for name in inputs)
    vectors = "".join(
        f"let {name} = T({name}s[i - i % 3], {name}s[i - i % 3 + 1], {name}s[i - i % 3 + 2]);"
        for name in inputs
    )
    body = ""
    for shape, loads, part in [("U", scalars, ""), ("vector<U, 3>", vectors, "[i % 3]")]:
        puts = "".join(f"put(results, at++, OF(R)({text}){part});\n" for text in expressions)
        body += f"""
            #define OF(U) {shape}
            {{ typealias T = OF(S); T a, b; OF(int) n; {loads} {puts} }}
            #undef OF
            """
    results = run(session, inputs, body, 2 * len(expressions), result_dtype)
    return results.reshape(2, len(expressions), -1)


def operands(edges):
    """Every pair as x and y, with any z. Their number is a multiple of 3."""
    pairs = np.array(list(itertools.product(edges, edges)), edges.dtype)
    x, y = np.resize(pairs, (-(-len(pairs) // 3) * 3, 2)).T.copy()
    return {"x": x, "y": y, "z": np.random.default_rng(0).permutation(x)}


def check(inputs, expressions, results, expected, are_close=np.equal):
    faults = []
    for form in results:
        for text, got, right in zip(expressions, form, expected, strict=True):
            for i in np.flatnonzero(~are_close(got, right))[:2]:
                given = ", ".join(f"{name} = {values[i]}" for name, values in inputs.items())
                faults.append(f"{text} is {got[i]}, not {right[i]}, for {given}")
    assert not faults, "\n".join(dict.fromkeys(faults))


def each(function, *arrays):
    """For what NumPy lacks: `function` of Python's own numbers."""
    return np.frompyfunc(function, len(arrays), 1)(*(array.astype(object) for array in arrays))


def wrapped(values):
    return np.array([int(value) % 2**64 for value in values], "u8").view("i8")


@pytest.mark.parametrize("code", INTEGERS)
def test_integers(kiln_session, code):
    dtype = np.dtype(code)
    bits, unsigned = 8 * dtype.itemsize, f"u{dtype.itemsize}"
    top = 2 ** (bits - 1)
    edges = [0, 1, 2, 3, 7, bits - 1, bits, bits + 1, 100, top // 3, top // 2, top - 1, top]
    inputs = operands(wrapped([*edges, *(-edge for edge in edges[1:-1])]).astype(dtype))
    x, y, z = inputs.values()
    d = inputs["d"] = np.where(y == 0, 5, y).astype(dtype)
    quotient = each(lambda x, d: abs(x) // abs(d) * (1 if (x < 0) == (d < 0) else -1), x, d)

    def same_type(values):
        return wrapped(values).astype(dtype)

    cases = {
        "x + y": x + y,
        "x - y": x - y,
        "x * y": x * y,
        "x / d": same_type(quotient),
        "x % d": np.fmod(x, d),
        "-x": -x,
        "~x": ~x,
        "x << y": x << y,
        "x >> y": x >> y,
        "((x & y) + (x | z) - (y ^ z)) >> T(1)": ((x & y) + (x | z) - (y ^ z)) >> 1,
        "(x * y + z) % d": np.fmod(x * y + z, d),
        "x + T(1) > x": x + 1 > x,
        "~-x < y": ~-x < y,
        "abs(x)": abs(x),
        "min(x, y) >> T(1)": np.minimum(x, y) >> 1,
        "max(x, y) >> T(1)": np.maximum(x, y) >> 1,
        "clamp(x, y, z)": np.clip(x, y, z),
        "min3(x, y, z)": np.min([x, y, z], 0),
        "max3(x, y, z)": np.max([x, y, z], 0),
        "median3(x, y, z)": np.sort([x, y, z], 0)[1],
        "mad(x, y, z)": x * y + z,
        "select(x >= y, x, z)": np.where(x >= y, x, z),
        "countbits(x)": each(int.bit_count, x.view(unsigned)),
        "firstbitlow(x)": each(lambda x: ((x & -x).bit_length() - 1) % 2**32, x),
        "firstbithigh(x)": each(lambda x: (max(x, ~x).bit_length() - 1) % 2**32, x),
        "reversebits(x)": same_type(
            each(lambda x: int(f"{x:0{bits}b}"[::-1], 2), x.view(unsigned))
        ),
        "OF(int8_t)(x)": x.astype("i1"),
        "OF(uint16_t)(x)": x.astype("u2"),
        "asuint(OF(float)(x))": x.astype("f4").view("u4"),
        "asuint16(OF(half)(x))": x.astype("f2").view("u2"),
        "OF(bool)(x)": x != 0,
    }
    if dtype.kind == "i":
        cases["sign(x)"] = np.sign(x)
    # A field of bits that fits. A vector has one for all its parts.
    start = inputs["start"] = (np.arange(len(x)) // 3 % bits).astype(dtype)
    size = inputs["size"] = (np.arange(len(x)) // 3 * 7 % (bits - start) + 1).astype(dtype)
    size[:3] = bits
    field = same_type(each(lambda start, size: (2**size - 1) << start, start, size))
    place = "uint(starts[i]), uint(sizes[i])"
    cases[f"bitfieldExtract(x, {place})"] = x << (bits - start - size) >> (bits - size)
    cases[f"bitfieldInsert(x, y, {place})"] = x & ~field | y << start & field

    results = evaluate(kiln_session, inputs, cases, "i8")
    check(inputs, cases, results, [wrapped(values) for values in cases.values()])


def float_edges(dtype):
    limits = np.finfo(dtype)
    edges = [0, limits.smallest_subnormal, limits.tiny, 1e-3, 0.25, 0.5, 1, 1.5, 2, 2.5, np.pi]
    edges += [np.nextafter(dtype.type(0.5), dtype.type(0)), 1 + limits.eps, 10, 127.5, 200, 256]
    edges += [1000.25, 1 / limits.eps + 1, 2.0**31, 2.0**32, 2.0**63, 2.0**64, limits.max, np.inf]
    return np.array([*edges, *(-edge for edge in edges), np.nan], dtype)


def saturated(x, code):
    limits = np.iinfo(code)
    return each(lambda x: 0 if np.isnan(x) else int(min(max(x, limits.min), limits.max)), x)


def within(ulps, dtype):
    def are_close(got, right):
        rounded = right.astype(dtype)
        step = np.spacing(np.minimum(abs(rounded), np.finfo(dtype).max / 2))
        near = abs(got - right) <= ulps * step.astype("g")
        return (got == rounded) | near | np.isnan(got) & np.isnan(right)

    return are_close


@pytest.mark.parametrize("code", ["f2", "f4", "f8"])
def test_floats(kiln_session, code):
    dtype = np.dtype(code)
    inputs = operands(float_edges(dtype))
    x, y, z = inputs.values()
    exact = {
        "x + y": x + y,
        "x - y": x - y,
        "x * y": x * y,
        "x / y": x / y,
        "x % y": np.fmod(x, y),
        "fmod(x, y)": np.fmod(x, y),
        "T(1) / -x": 1 / -x,
        "rcp(abs(x))": 1 / abs(x),
        "rcp(copysign(x, select(isnan(y), T(1), y)))": 1 / np.copysign(x, np.nan_to_num(y)),
        "sqrt(x)": np.sqrt(x),
        "floor(x)": np.floor(x),
        "ceil(x)": np.ceil(x),
        "trunc(x)": np.trunc(x),
        "round(x)": np.round(x),
        "rint(x)": np.rint(x),
        "frac(x)": x - np.floor(x),
        "modf(x, a)": np.modf(x)[0],
        "a": np.modf(x)[1],
        "frexp(x, n)": np.frexp(x)[0],
        "select(isfinite(x), n, OF(int)(0))": np.where(np.isfinite(x), np.frexp(x)[1], 0),
        "nextafter(x, y)": np.nextafter(x, y),
        "min(x, y)": np.fmin(x, y),
        "max(x, y)": np.fmax(x, y),
        "fmin3(x, y, z)": np.fmin(np.fmin(x, y), z),
        "fmax3(x, y, z)": np.fmax(np.fmax(x, y), z),
        "clamp(x, y, z)": np.fmin(np.fmax(x, y), z),
        "saturate(x)": np.fmin(np.fmax(x, 0), 1),
        "fdim(x, y)": np.fmax(x - y, 0),
        "step(y, x)": ~(x < y),
        "sign(x)": np.nan_to_num(np.sign(x)),
        "isnan(x)": np.isnan(x),
        "isinf(x)": np.isinf(x),
        "isfinite(x)": np.isfinite(x),
        "x <= y": x <= y,
        "x != y": x != y,
        "OF(bool)(x)": x != 0,
        "OF(half)(x)": x.astype("f2"),
        "OF(float)(x)": x.astype("f4"),
    } | {f"OF({SLANG_NAMES[to]})(x)": saturated(x, to) for to in INTEGERS}

    x, y, z = (values.astype("g") for values in inputs.values())
    pi = 4 * np.arctan(np.longdouble(1))
    # Exact, as is each step from it to a quarter of a turn.
    half_turns = x - 2 * np.rint(x / 2)
    sine = np.sin(pi * np.copysign(np.minimum(abs(half_turns), 1 - abs(half_turns)), half_turns))
    cosine = np.sin(pi * (0.5 - abs(half_turns)))
    fused = x * y + z
    for i in np.flatnonzero(abs(fused) < 1e300):
        fused[i] = float(Fraction(float(x[i])) * Fraction(float(y[i])) + Fraction(float(z[i])))
    inverses = ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
    same_names = [*inverses, "exp", "exp2", "log", "log2", "log10"]
    rounded = (
        {f"{name}(x)": getattr(np, name)(x) for name in same_names}
        | {f"a{name}(x)": getattr(np, f"arc{name}")(x) for name in inverses}
        | {
            "atan2(x, y)": np.arctan2(x, y),
            "pow(x, y)": np.power(x, y, dtype="f8"),
            "exp10(x)": 10**x,
            "rsqrt(x)": 1 / np.sqrt(x),
            "fma(x, y, z)": fused,
            "mad(x, y, z)": fused,
            "degrees(x)": np.degrees(x),
            "radians(x)": np.radians(x),
            "sinpi(x)": sine,
            "cospi(x)": cosine,
            "ldexp(x, clamp(y, T(-3000), T(3000)))": x * 2 ** np.fmin(np.fmax(y, -3000), 3000),
        }
    )
    results = evaluate(kiln_session, inputs, exact | rounded, "f8")
    exactly = [values.astype("f8") for values in exact.values()]
    check(inputs, exact, results[:, : len(exact)], exactly, within(0, "f8"))
    check(inputs, rounded, results[:, len(exact) :], rounded.values(), within(6, dtype))


def check_scalars(session, inputs, cases, setup, are_close):
    """For expressions of any type. The right values have further axes for its parts."""
    flat = {}
    for text, values in cases.items():
        right = np.asarray(values, "f8")
        for index in np.ndindex(right.shape[1:]):
            flat[f"({text})" + "".join(f"[{i}]" for i in index)] = right[(slice(None), *index)]
    body = setup + "".join(f"put(results, at++, R({text}));\n" for text in flat)
    check(inputs, flat, [run(session, inputs, body, len(flat), "f8")], flat.values(), are_close)


def test_vectors_and_matrices(kiln_session):
    random = np.random.default_rng(1)
    values = random.normal(size=(64, 16)).astype("f4")
    values[0] = np.eye(4).ravel()
    values[1] = [0, 0, -1, 1, 1, 0, 0, -1, 0, 0, 1, 0, 1, 1, 1, 1]
    inputs = {"x": values[:, 0].copy()} | {f"e{i}": values[:, i].copy() for i in range(16)}
    m = values.astype("f8").reshape(-1, 4, 4)
    u, v, w, s = m[:, 0, :3], m[:, 1, :3], m[:, 2, :3], m[:, 3, 3:]

    def dot(a, b):
        return (a * b).sum(1, keepdims=True)

    def unit(a):
        return a / np.linalg.norm(a, axis=1, keepdims=True)

    cosine = dot(unit(u), unit(v))
    under_root = 1 - s**2 * (1 - cosine**2)
    refracted = s * unit(u) - (s * cosine + np.sqrt(abs(under_root))) * unit(v)
    share = np.clip((w + 1) / 2, 0, 1)
    cases = {
        "dot(u, v)": dot(u, v)[:, 0],
        "cross(u, v)": np.cross(u, v),
        "length(u)": np.linalg.norm(u, axis=1),
        "distance(u, v)": np.linalg.norm(u - v, axis=1),
        "normalize(u)": unit(u),
        "reflect(u, v)": u - 2 * dot(u, v) * v,
        "refract(normalize(u), normalize(v), s)": np.where(under_root < 0, 0, refracted),
        "faceforward(u, v, w)": np.where(dot(v, w) < 0, u, -u),
        "lerp(u, v, w)": u + (v - u) * w,
        "smoothstep(-1.0, 1.0, w)": share**2 * (3 - 2 * share),
        "tanpi(u / 16)": np.tan(np.pi * u / 16),
        "powr(abs(u) + 1, v)": (abs(u) + 1) ** v,
        "ldexp(u, int3(-2, 0, 5))": np.ldexp(u, [-2, 0, 5]),
        "fwd_diff(in_degrees)(diffPair(s, 2.0)).d": np.full(len(m), np.degrees(2)),
        "sines": np.sin(u),
        "cosines": np.cos(u),
        "any(u > 0)": (u > 0).any(1),
        "all(u > 0)": (u > 0).all(1),
        "determinant(m)": np.linalg.det(m),
        "determinant(float3x3(m))": np.linalg.det(m[:, :3, :3]),
        "determinant(float2x2(m))": np.linalg.det(m[:, :2, :2]),
        "transpose(float2x3(m))": m[:, :2, :3].transpose(0, 2, 1),
        "mul(float2x3(m), u)": np.einsum("nij,nj->ni", m[:, :2, :3], u),
        "mul(u, float3x2(m))": np.einsum("ni,nij->nj", u, m[:, :3, :2]),
        "mul(float2x4(m), float4x2(m))": m[:, :2] @ m[:, :, :2],
        "narrowly_indexed": np.broadcast_to([[0, 0], [0, 5]], (len(m), 2, 2)),
        "float2x2(m) * float2x2(m)": m[:, :2, :2] ** 2,
        "int2x2(float2x2(m) * 2147483648.0)": np.trunc(m[:, :2, :2] * 2**31).clip(
            -(2**31), 2**31 - 1
        ),
        "int2x2(float2x2(m) * 64) / int2x2(3)": np.trunc(np.trunc(m[:, :2, :2] * 64) / 3),
    }
    setup = f"""
        let m = float4x4({", ".join(f"e{i}s[i]" for i in range(16))});
        let u = m[0].xyz; let v = m[1].xyz; let w = m[2].xyz; let s = m[3].w;
        float2x2 narrowly_indexed = float2x2(0);
        narrowly_indexed[uint8_t(i) / uint8_t(64) + uint8_t(1)][i / 64 + 1] = 5;
        float3 sines, cosines;
        sincos(u, sines, cosines);"""
    check_scalars(kiln_session, inputs, cases, setup, lambda a, b: np.isclose(a, b, 2e-5, 2e-5))


def test_packing_and_reinterpreting(kiln_session):
    edges = [0, 1, 0x7F, 0x80, 0xFF, 0x100, 0x7C00, 0x8000, 0x3F000000, 0xBF800000, 0x7F7FFFFF]
    edges += [0x3E99999A, 0xBE99999A, 0x477FF000, 0x80808080, 0x7F81FF01, 0x80017FFF, 0xFFFFFF80]
    inputs = operands(np.array(edges, "u4"))
    x, y, z = inputs.values()
    words = np.stack([x, y, z, ~x], 1)
    floats = np.nan_to_num(words.view("f4"), posinf=np.inf, neginf=-np.inf)

    def parts(array, code):
        return array.view(code).reshape(len(array), -1)

    def packed(array, code):
        return np.ascontiguousarray(array.astype(code)).view("u4")[:, 0]

    def normalised(array, code):
        limits = np.iinfo(code)
        return packed(np.round(array.clip(-(limits.min < 0), 1) * np.float32(limits.max)), code)

    cases = {
        "asint(x)": x.view("i4"),
        "asfloat(x)": x.view("f4"),
        "asuint(asint(x))": x,
        "asint(f.x)": floats[:, 0].view("i4"),
        "asdouble(x, y)": words[:, :2].copy().view("f8")[:, 0],
        "asfloat16(uint16_t(x))": parts(x, "f2")[:, 0],
        "asint16(half(f.x))": floats[:, 0].astype("f2").view("i2"),
        "f16tof32(x)": parts(x, "f2")[:, 0],
        "f32tof16(f.x) | f32tof16(f.y) << 16": packed(floats[:, :2], "f2"),
        "~f32tof16(f.x)": ~floats[:, 0].astype("f2").view("u2").astype("u4"),
        "packHalf2x16(f.xy)": packed(floats[:, :2], "f2"),
        "unpackHalf2x16ToFloat(x)": parts(x, "f2"),
        "packUnorm4x8(f)": normalised(floats, "u1"),
        "packSnorm4x8(f)": normalised(floats, "i1"),
        "packUnorm2x16(f.xy)": normalised(floats[:, :2], "u2"),
        "packSnorm2x16(f.xy)": normalised(floats[:, :2], "i2"),
        "unpackUnorm4x8ToFloat(x)": parts(x, "u1") / np.float32(255),
        "unpackSnorm4x8ToFloat(x)": np.maximum(parts(x, "i1") / np.float32(127), -1),
        "unpackUnorm2x16ToFloat(x)": parts(x, "u2") / np.float32(65535),
        "unpackSnorm2x16ToFloat(x)": np.maximum(parts(x, "i2") / np.float32(32767), -1),
        "packUint4x8(w)": packed(words, "u1"),
        "packInt4x8(int4(w))": packed(words, "i1"),
        "packUint4x8Clamp(int4(w))": packed(words.view("i4").clip(0, 255), "u1"),
        "packInt4x8Clamp(int4(w))": packed(words.view("i4").clip(-128, 127), "i1"),
        "unpackUint4x8ToUint16(x)": parts(x, "u1"),
        "unpackInt4x8ToInt16(x)": parts(x, "i1"),
        "unpackInt4x8ToInt32(x)": parts(x, "i1"),
        "dot4add_u8packed(x, y, z)": (parts(x, "u1") * parts(y, "u1").astype("u4")).sum(1, "u4")
        + z,
        "dot4add_i8packed(x, y, int(z))": (parts(x, "i1") * parts(y, "i1").astype("i4")).sum(
            1, "i4"
        )
        + z.view("i4"),
        "dot(w, w)": (words * words).sum(1, "u4"),
    }
    setup = """
        let x = xs[i]; let y = ys[i]; let z = zs[i]; let w = uint4(x, y, z, ~x);
        let f = select(isnan(asfloat(w)), float4(0), asfloat(w));"""
    check_scalars(kiln_session, inputs, cases, setup, within(0, "f8"))
