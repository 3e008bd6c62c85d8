// Turns a layer's weights into their packed form, once, at loading.
#pragma once
#include "matrix.h"
#include "threads.h"

// Mirrored in library.py.
struct Packing {
    Word* weights;
    Index columns, width, taps;
    const void* const* sources;  // per padded column, its [tap][width] values, or null for zeros
    Index bf16;                  // whether those are bf16 or fp32
};

inline Vec load_bf16(const std::uint16_t* p, Index n) {
    std::uint16_t part[LANES] = {};
    if (n < LANES) std::copy_n(p, std::max<Index>(n, 0), part), p = part;
    return as_floats(OP(slli_epi32)(widen(p), 16));
}

template <class Format>
void pack_weights(const Threads& threads, const Packing& job) {
    const Weights<Format> weights(job.columns, job.width, job.taps, job.weights);
    // A thread takes a long run of panels, so that two seldom wait for the same fresh page.
    const Index panels = weights.columns / PANEL, run = ceil_div(panels, threads.count);
    threads.run<NoUnit>(ceil_div(panels, run), [&](Index task) {
        for (Index panel = task * run; panel < std::min(panels, (task + 1) * run); panel++)
            for (Index tap = 0; tap < job.taps; tap++)
                weights.set(panel * PANEL, tap, [&](Index column) {
                    return [source = job.sources[column], start = tap * job.width, bf16 = job.bf16](Index i, Index n) {
                        if (!source) return splat(0);
                        return bf16 ? load_bf16((const std::uint16_t*)source + start + i, n)
                                    : load((const float*)source + start + i, n);
                    };
                });
    });
}
