// `printf`, which leaves its format and arguments for the daemon to put together. The layout is
// that of LogHeader in backends/launch_abi.h. KILN_LOG_OFFSET says where the log's address is.

#ifndef KILN_PRINT_H
#define KILN_PRINT_H

// Slang's name for the type of a string literal.
using String = const char*;

namespace kiln::print {

using Word = unsigned long long;

enum Item : Word { kEnd, kFormat, kText, kInteger, kFloat };

struct Log {
  Word claimed_words;
  Word capacity_words;
  Word dropped_calls;
};

// Counts words, and stores them too once it has somewhere to.
struct Writer {
  __device__ void Put(Word word) {
    if (words != nullptr) words[count] = word;
    ++count;
  }

  __device__ void Add(const char* text, Item item = kText) {
    Word size = 0;
    while (text[size] != 0) ++size;
    Put(size << 8 | item);
    for (Word start = 0; start < size; start += sizeof(Word)) {
      Word word = 0;
      for (Word i = 0; i < sizeof word && start + i < size; ++i) {
        word |= Word(uchar(text[start + i])) << 8 * i;
      }
      Put(word);
    }
  }

  __device__ void Add(double number) {
    Word bits;
    memcpy(&bits, &number, sizeof bits);
    Put(sizeof number << 8 | kFloat);
    Put(bits);
  }
  // Some devices have no doubles.
  __device__ void Add(float number) {
    Put(sizeof number << 8 | kFloat);
    Put(__float_as_uint(number));
  }
  __device__ void Add(__half number) { Add(float(number)); }

  template <typename Integer>
  __device__ void Add(Integer number) {
    static_assert(!__is_class(Integer), "printf takes scalars and strings, not vectors or structs");
    Put(sizeof number << 8 | kInteger);
    Put(Word(number));
  }

  Word* words = nullptr;
  Word count = 0;
};

template <typename... Arguments>
__device__ __noinline__ void Print(const char* format, Arguments... arguments) {
  Log* log =
      *reinterpret_cast<Log* const*>(reinterpret_cast<const char*>(launch) + KILN_LOG_OFFSET);
  if (log == nullptr) return;
  const auto write = [&](Word* words) {
    Writer writer = {words};
    writer.Add(format, kFormat);
    (writer.Add(arguments), ...);
    return writer.count;
  };
  const Word size = write(nullptr);
  const Word start = atomicAdd(&log->claimed_words, size);
  const Word capacity = log->capacity_words;
  Word* const words = reinterpret_cast<Word*>(log + 1);
  if (start + size <= capacity) {
    write(words + start);
    return;
  }
  if (start < capacity) words[start] = kEnd;
  atomicAdd(&log->dropped_calls, Word(1));
}

}  // namespace kiln::print

#define printf kiln::print::Print

#endif
