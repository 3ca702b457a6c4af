// Functions that outrank those of Slang's core module, whose formulas fail for some arguments.

#define OUTRANK [OverloadRank(1)] [ForceInline] [__readNone]
#define REAL __BuiltinFloatingPointType
#define INTEGER __BuiltinIntegerType

// Defines a function for scalars and for vectors. `parameters` is a macro of their type.
#define DEFINE(Kind, name, parameters, ...)                                                       \
  OUTRANK T name<T : Kind>(parameters(T)) { __VA_ARGS__ }                                         \
  OUTRANK VECTOR name<T : Kind, let N : int>(parameters(VECTOR)) { __VA_ARGS__ }
#define VECTOR vector<T, N>
#define ONE(...) __VA_ARGS__ x
#define THREE(...) __VA_ARGS__ x, __VA_ARGS__ y, __VA_ARGS__ z
#define FIELD_OF_ONE(...) __VA_ARGS__ value, uint offset, uint bits
#define FIELD_OF_TWO(...) __VA_ARGS__ base, __VA_ARGS__ insert, uint offset, uint bits

// The core module's has only a float's digits.
#define PI 3.14159265358979323846l

// Each step before the product with pi is exact, however large `x` is.
DEFINE(REAL, __half_turns, ONE, return x - T(2) * round(x / T(2));)
DEFINE(REAL, sinpi, ONE,
       let turns = __half_turns(x);
       return sin(__realCast<T>(PI) * copysign(min(abs(turns), T(1) - abs(turns)), turns));)
DEFINE(REAL, cospi, ONE, return sin(__realCast<T>(PI) * (T(0.5) - abs(__half_turns(x))));)
DEFINE(REAL, tanpi, ONE, return sinpi(x) / cospi(x);)

OUTRANK T exp10<T : REAL>(T x) { return pow(T(10), x); }
OUTRANK VECTOR exp10<T : REAL, let N : int>(VECTOR x) { return pow(VECTOR(T(10)), x); }

#define LDEXP { __intrinsic_asm "kiln::intrinsics::Ldexp($0, $1)"; }
OUTRANK T ldexp<T : REAL>(T x, T exp) LDEXP
OUTRANK T ldexp<T : REAL, E : INTEGER>(T x, E exp) LDEXP
OUTRANK VECTOR ldexp<T : REAL, let N : int>(VECTOR x, VECTOR exp) LDEXP
OUTRANK VECTOR ldexp<T : REAL, E : INTEGER, let N : int>(VECTOR x, vector<E, N> exp) LDEXP

// Without these, integers would be rounded to floats.
DEFINE(INTEGER, min3, THREE, return min(min(x, y), z);)
DEFINE(INTEGER, max3, THREE, return max(max(x, y), z);)
DEFINE(INTEGER, median3, THREE, return max(min(x, y), min(max(x, y), z));)

// The core module's shift by the whole width, for a field of that.
DEFINE(INTEGER, bitfieldExtract, FIELD_OF_ONE,
       __intrinsic_asm "kiln::intrinsics::ExtractBits($0, $1, $2)";)
DEFINE(INTEGER, bitfieldInsert, FIELD_OF_TWO,
       __intrinsic_asm "kiln::intrinsics::InsertBits($0, $1, $2, $3)";)

// The core module's counts the copies of the sign that widening adds.
OUTRANK uint countbits(int8_t value) { return countbits(uint8_t(value)); }
OUTRANK vector<uint, N> countbits<let N : int>(vector<int8_t, N> value) {
  return countbits(vector<uint8_t, N>(value));
}

// These two have derivatives, as in the core module.
#undef OUTRANK
#define OUTRANK [OverloadRank(1)] [ForceInline] [__readNone] [Differentiable]
DEFINE(REAL, degrees, ONE, return x * __realCast<T>(180 / PI);)
DEFINE(REAL, radians, ONE, return x * __realCast<T>(PI / 180);)
