// A linear layer or causal convolution, with what comes before and after it fused in.
#pragma once
#include "matrix.h"
#include "threads.h"

// Mirrored in library.py. A null pointer leaves its step out.
struct Product {
    Word* weights;
    Index columns, width, taps, dilation;
    const float* history;  // the (taps - 1) * dilation rows before x
    const float* x;
    Index rows;
    const float *norm_gain, *norm_shift;  // x = rmsnorm(x) * gain + shift
    const float *alpha, *inverse_alpha;   // x = snake(x)
    const float* bias;
    Index swiglu;       // columns come as 16 of w1, 16 of w3, ...; y = silu(w1) * w3
    const float* gain;  // y = y * gain
    Index add;          // out += y, instead of out = y
    float* out;
    Index out_width;
    float eps;
};

template <class Format>
void round_input(const Product& job, Index from, const Rows<Format>& packed, Index to) {
    const Index past = (job.taps - 1) * job.dilation;
    const float* x = from < past ? job.history + from * job.width : job.x + (from - past) * job.width;
    const float *gain = job.norm_gain, *shift = job.norm_shift, *alpha = job.alpha, *inverse = job.inverse_alpha;
    if (gain) {
        const Vec scale = splat(inverse_rms(x, job.width, job.eps));
        packed.set(to, [=](Index i, Index n) {
            return muladd(load(x + i, n) * scale, load(gain + i, n), shift ? load(shift + i, n) : splat(0));
        });
    } else if (alpha) {
        packed.set(to, [=](Index i, Index n) {
            const Vec v = load(x + i, n);
            return muladd(sine_squared(v * load(alpha + i, n)), load(inverse + i, n), v);
        });
    } else {
        packed.set(to, [=](Index i, Index n) { return load(x + i, n); });
    }
}

inline void write_output(const Product job, const float* sums, Index stride, Span rows, Span columns) {
    const Index first = job.swiglu ? columns.start / 2 : columns.start;
    const Index count = std::min(job.swiglu ? columns.count / 2 : columns.count, job.out_width - first);
    for (Index r = 0; r < rows.count; r++, sums += stride) {
        float* out = job.out + (rows.start + r) * job.out_width + first;
        if (r + 4 < rows.count)  // rows lie too far apart for the hardware's prefetcher
            for (Index i = 0; i < count; i += 16) _mm_prefetch((const char*)(out + 4 * job.out_width + i), _MM_HINT_T0);
        for (Index i = 0; i < count; i += LANES) {
            const Index n = count - i, at = job.swiglu ? i / 16 * 32 + i % 16 : i;
            Vec y = load(sums + at);
            if (job.swiglu) y = y * sigmoid(y) * load(sums + at + 16);
            if (job.bias) y = y + load(job.bias + first + i, n);
            if (job.gain) y = y * load(job.gain + first + i, n);
            store(out + i, job.add ? y + load(out + i, n) : y, n);
        }
    }
}

template <class Format>
void product(const Threads& threads, const Product& job) {
    using Unit = Tile<Format>;
    const Weights<Format> weights(job.columns, job.width, job.taps, job.weights);
    const Index past = (job.taps - 1) * job.dilation;
    const Index height = round_up(ceil_div(job.rows, ceil_div(job.rows, Unit::ROW_BLOCK)), Unit::ROWS);
    const Index row_blocks = ceil_div(job.rows, height);
    auto rows_of = [&](Index block) { return Span{block * height, std::min(height, job.rows - block * height)}; };
    Index breadth = 256;
    auto compute = [&](const Rows<Format>& packed, Index packed_start, Span rows, Index column) {
        const Span columns{column, std::min(breadth, weights.columns - column)};
        const Index stride = columns.count + 16;  // not a power of two, which would crowd a few cache sets
        float* sums = sum_scratch.floats(height * stride);
        multiply(packed, {packed_start, rows.count}, weights, columns, job.dilation, sums, stride);
        write_output(job, sums, stride, rows, columns);
    };

    // Many rows and few weights, as late in the decoder: a task takes its rows from input to output in cache.
    if (row_blocks >= 4 * threads.count && weights.size() * sizeof(Word) <= 4 << 20) {
        return threads.run<Unit>(row_blocks, [&](Index block) {
            const Span rows = rows_of(block);
            Rows<Format> packed(rows.count + past, job.width);
            packed.words = row_scratch.words(packed.size());
            for (Index r = 0; r < rows.count + past; r++) round_input(job, rows.start + r, packed, r);
            packed.end_at(rows.count + past);
            for (Index column = 0; column < weights.columns; column += breadth) compute(packed, 0, rows, column);
        });
    }

    Rows<Format> packed(job.rows + past, job.width);
    packed.words = shared_scratch.words(packed.size());
    packed.end_at(job.rows + past);
    const Index batch = std::max<Index>(4, 16384 / job.width);
    threads.run<NoUnit>(ceil_div(job.rows + past, batch), [&](Index task) {
        for (Index r = task * batch; r < std::min((task + 1) * batch, job.rows + past); r++) round_input(job, r, packed, r);
    });
    while (breadth > 64 && row_blocks * ceil_div(weights.columns, breadth) < 6 * threads.count) breadth /= 2;
    // Neighbouring tasks share their weights, which then come from memory once.
    threads.run<Unit>(row_blocks * ceil_div(weights.columns, breadth), [&](Index task) {
        const Span rows = rows_of(task % row_blocks);
        compute(packed, rows.start, rows, task / row_blocks * breadth);
    });
}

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
