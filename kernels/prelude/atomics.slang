// Atomics and barriers that every kernel sees in the place of those of Slang's core module. For
// CUDA, that makes a load or a store a plain one, and drops every memory order.

#define ORDER MemoryOrder order = MemoryOrder.Relaxed

// A type's own methods cannot be outranked, so the macro `Atomic` names this twin of the type.
__magic_type(AtomicType) __intrinsic_type(Atomic)
struct KilnAtomic<T : IAtomicable> {
  [constref] T load(ORDER) {
    __intrinsic_asm "(KILN_ORDERED($1), kiln::atomics::Load($0))";
  }
  [__ref] void store(T newValue, ORDER) {
    __intrinsic_asm "(KILN_ORDERED($2), kiln::atomics::Store($0, $1))";
  }
  [__ref] T exchange(T newValue, ORDER) {
    __intrinsic_asm "(KILN_ORDERED($2), atomicExch($0, $1))";
  }
  [__ref] T compareExchange(T compareValue, T newValue,
                            MemoryOrder successOrder = MemoryOrder.Relaxed,
                            MemoryOrder failOrder = MemoryOrder.Relaxed) {
    __intrinsic_asm
        "(KILN_ORDERED($3), KILN_ORDERED($4), atomicCAS($0, $1, $2))";
  }
}

// Compilers leave out the result where it is not used, which is all that `reduceName` asks for.
#define UPDATE(name, reduceName, code)                                                            \
  [__ref] T name(T value, ORDER) { __intrinsic_asm code; }                                        \
  [ForceInline] [__ref] void reduceName(T value, ORDER) { name(value, order); }

#define STEP(name, reduceName, update)                                                            \
  [ForceInline] [__ref] T name(ORDER) { return update(T(1), order); }                             \
  [ForceInline] [__ref] void reduceName(ORDER) { update(T(1), order); }

extension<T : IArithmeticAtomicable> KilnAtomic<T> {
  UPDATE(add, reduceAdd, "(KILN_ORDERED($2), atomicAdd($0, $1))")
  UPDATE(sub, reduceSub, "(KILN_ORDERED($2), atomicAdd($0, -($1)))")
  UPDATE(min, reduceMin, "(KILN_ORDERED($2), atomicMin($0, $1))")
  UPDATE(max, reduceMax, "(KILN_ORDERED($2), atomicMax($0, $1))")
}

extension<T : IBitAtomicable> KilnAtomic<T> {
  UPDATE(and, reduceAnd, "(KILN_ORDERED($2), atomicAnd($0, $1))")
  UPDATE(or, reduceOr, "(KILN_ORDERED($2), atomicOr($0, $1))")
  UPDATE(xor, reduceXor, "(KILN_ORDERED($2), atomicXor($0, $1))")
  STEP(increment, reduceInc, add)
  STEP(decrement, reduceDec, sub)
}

#define ASSIGN(Kind, assignment, symbol, name)                                                    \
  [ForceInline] T operator assignment<T : Kind>(__ref KilnAtomic<T> atomic, T value) {            \
    return atomic.name(value) symbol value;                                                       \
  }
ASSIGN(IArithmeticAtomicable, +=, +, add)
ASSIGN(IArithmeticAtomicable, -=, -, sub)
ASSIGN(IBitAtomicable, &=, &, and)
ASSIGN(IBitAtomicable, |=, |, or)
ASSIGN(IBitAtomicable, ^=, ^, xor)

#define COUNT(twice, symbol, name)                                                                \
  [ForceInline] __prefix T operator twice<T : IBitAtomicable>(__ref KilnAtomic<T> atomic) {       \
    return atomic.name() symbol T(1);                                                             \
  }                                                                                               \
  [ForceInline] __postfix T operator twice<T : IBitAtomicable>(__ref KilnAtomic<T> atomic) {      \
    return atomic.name();                                                                         \
  }
COUNT(++, +, increment)
COUNT(--, -, decrement)

// The core module's order memory within the group alone.
[OverloadRank(1)] [ForceInline] void DeviceMemoryBarrierWithGroupSync() {
  DeviceMemoryBarrier();
  GroupMemoryBarrierWithGroupSync();
}
[OverloadRank(1)] [ForceInline] void AllMemoryBarrierWithGroupSync() {
  DeviceMemoryBarrierWithGroupSync();
}

// Each turn of a loop calls this, in a kernel with coherent variables: see coherence.h in
// server/compile. Slang would remove a loop that only reads.
void __cohere() { __intrinsic_asm "kiln::atomics::Cohere()"; }
[ForceInline] bool __cohere_after(bool condition) {
  __cohere();
  return condition;
}
