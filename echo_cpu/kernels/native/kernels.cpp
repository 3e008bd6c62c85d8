// The C interface. build.py compiles this file once per instruction set, and library.py loads the one
// that the CPU can run. It includes no header of torch or Python. Each call returns 0 on success.
#include <type_traits>

#include "attention.h"
#include "packing.h"
#include "winograd.h"

#if defined(__AMX_BF16__) && defined(__linux__)
#include <sys/syscall.h>
#include <unistd.h>
#endif

#ifdef _WIN32
#define EXPORT extern "C" __declspec(dllexport)
#else
#define EXPORT extern "C" __attribute__((visibility("default")))
#endif

enum class FormatId : Index { INT16, INT8, BF16 };  // mirrored in library.py

template <class Body>
int with_format(FormatId format, Body body) {
    const Index before = shortages;
    switch (format) {
        case FormatId::INT16: body(Int16{}); break;
        case FormatId::INT8: body(Int8{}); break;
#ifdef __AVX512BF16__
        case FormatId::BF16: body(Bf16{}); break;
#endif
        default: return 1;
    }
    return shortages != before;
}

static Pool* pool;  // never freed, since its threads outlive everything else

EXPORT Index echo_version() { return SOURCE_VERSION; }

EXPORT int echo_size(int structure) {
    const int sizes[] = {sizeof(Packing), sizeof(Product), sizeof(Strided), sizeof(KeyValues), sizeof(Attention), sizeof(Heads)};
    return structure < int(sizeof sizes / sizeof(int)) ? sizes[structure] : 0;
}

// Called after loading, and again in the child of a fork.
EXPORT int echo_start() {
    start_scratch();
    void* memory = std::malloc(sizeof(Pool) + 64);
    if (!memory) return 1;
    pool = new (next_cache_line(memory)) Pool;
#if defined(__AMX_BF16__) && defined(__linux__)
    return int(syscall(SYS_arch_prctl, 0x1023 /* ARCH_REQ_XCOMP_PERM */, 18 /* XFEATURE_XTILEDATA */));
#else
    return 0;
#endif
}

EXPORT Index echo_packed_words(FormatId format, const Packing* job) {
    Index words = 0;
    with_format(format, [&](auto f) { words = Weights<decltype(f)>(job->columns, job->width, job->taps).size(); });
    return words;
}

EXPORT int echo_pack(Index threads, FormatId format, const Packing* job) {
    return with_format(format, [&](auto f) { pack_weights<decltype(f)>({*pool, threads}, *job); });
}

EXPORT int echo_product(Index threads, FormatId format, const Product* job) {
    if (job->transforms) return with_format(format, [&](auto) { product<Int16>({*pool, threads}, Winograd{*job}); });
    return with_format(format, [&](auto f) { product<decltype(f)>({*pool, threads}, Direct<decltype(f)>{*job}); });
}

EXPORT int echo_heads(Index threads, FormatId format, const Heads* job) {
    return with_format(format, [&](auto) { prepare_heads({*pool, threads}, *job); });
}

EXPORT int echo_attend(Index threads, FormatId format, const Attention* job) {
    // Eight bits are too few for logits.
    return with_format(format, [&](auto f) {
        attend<std::conditional_t<std::is_same_v<decltype(f), Int8>, Int16, decltype(f)>>({*pool, threads}, *job);
    });
}
