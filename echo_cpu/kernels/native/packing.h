// Packs a layer's weights: each column is rounded to the number format, and the columns are laid side by side in the
// panels that matrix.h describes. This happens once for a model, since Python keeps the result on disk.
#pragma once
#include "jobs.h"
#include "matrix.h"

inline Vec load_bf16(const std::uint16_t* p, Index n) {
    std::uint16_t part[LANES] = {};
    if (n < LANES) std::copy_n(p, std::max<Index>(n, 0), part), p = part;
    return as_floats(OP(slli_epi32)(widen(p), 16));
}

template <class Format>
void pack_weights(const Threads& threads, const Packing& job) {
    const Weights<Format> weights(job.columns, job.width, job.taps, job.weights);
    // A thread takes a long run of panels, so that two seldom wait for the same fresh page.
    const Index panels = weights.columns / PANEL;
    threads.run({.length = panels, .most = panels}, [&](Index, Span run) {
        for (Index panel = run.start; panel < run.start + run.count; panel++)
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
