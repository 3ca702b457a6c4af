// For a kernel with coherent variables: see coherence.h in server/compile. Its loops call Cohere by
// themselves, and these macros add its barriers and atomics.

#ifndef KILN_COHERENT_H
#define KILN_COHERENT_H

#define __syncthreads() (kiln::atomics::Cohere(), __syncthreads(), kiln::atomics::Cohere())

#undef KILN_ORDERED
#define KILN_ORDERED(order) (kiln::atomics::Cohere(), kiln::atomics::Ordered(order))

#endif
