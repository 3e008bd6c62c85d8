// A linear layer or a causal convolution, with what comes before and after it fused in.
//
// First each input row is normalised or put through Snake, and rounded. Then a task multiplies a block of those rows
// by a stretch of the weights' columns, and applies SwiGLU, the bias, the gain and the residual to its sums while they
// are in cache. A convolution is the same product once for each tap, on rows that are shifted by the dilation.
#pragma once
#include "jobs.h"
#include "multiply.h"

INLINE Vec snake(Vec x, Vec alpha, Vec inverse_alpha) { return muladd(sine_squared(x * alpha), inverse_alpha, x); }

template <class Format>
void round_input(const Product& job, Index from, const Rows<Format>& packed, Index to) {
    const float* x = job.input(from);
    const float *gain = job.norm_gain, *shift = job.norm_shift, *alpha = job.alpha, *inverse = job.inverse_alpha;
    if (gain) {
        const Vec scale = splat(inverse_rms(x, job.width, job.eps));
        packed.set(to, [=](Index i, Index n) {
            return muladd(load(x + i, n) * scale, load(gain + i, n), shift ? load(shift + i, n) : splat(0));
        });
    } else if (alpha) {
        packed.set(to, [=](Index i, Index n) { return snake(load(x + i, n), load(alpha + i, n), load(inverse + i, n)); });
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

// A method turns the input into PLANES matrices of `rows + past` rounded rows, and those into the output,
// at most HEIGHT rows by BREADTH columns at a time. This one is the plain product.
template <class Format>
struct Direct {
    static constexpr Index PLANES = 1, HEIGHT = 192;  // a group of this many rows stays in L2
    static constexpr Index BREADTH = Strassen::SERVES<Format> ? 512 : 256;
    const Product& job;
    const Weights<Format> weights{job.columns, job.width, job.taps, job.weights};
    const Index rows = job.rows, past = job.past();

    void round(Span from, const Rows<Format>& packed, Index to, Index /*plane*/) const {
        for (Index r = 0; r < from.count; r++) round_input(job, from.start + r, packed, to + r);
    }
    void compute(const Rows<Format>& packed, Index start, Index /*plane*/, Span rows, Span columns) const {
        const Index stride = columns.count + 16;  // not a power of two, which would crowd a few cache sets
        float* sums = sum_scratch.floats(HEIGHT * stride);
        if (!sums) return;
        multiply(packed, {start, rows.count}, weights, columns, sums, stride, job.taps, job.dilation);
        write_output(job, sums, stride, rows, columns);
    }
};

// Shares a product among the threads.
template <class Format, class Method>
void product(const Threads& threads, const Method method) {
    using Unit = Tile<Format>;
    const Index rows = method.rows, past = method.past, width = method.job.width, columns = method.job.columns;
    const Index unit = Strassen::SERVES<Format> ? 2 * Strassen::ROWS : Unit::ROWS;  // it pairs its tiles
    const Index height = round_up(ceil_div(rows, ceil_div(rows, Method::HEIGHT)), unit), row_blocks = ceil_div(rows, height);
    static constexpr Index STEP = 64, BREADTH = Method::BREADTH;
    auto rows_of = [&](Index block) { return Span{block * height, std::min(height, rows - block * height)}; };
    auto columns_of = [&](Index start, Index count) { return Span{start, std::min(count, columns - start)}; };
    auto room = [&](Scratch& scratch, Index plane) {
        Rows<Format> packed(Method::PLANES * plane, width);
        packed.words = scratch.words(packed.size());
        if (packed.words) packed.end_at(Method::PLANES * plane);
        return packed;
    };

    // Many rows and few weights, as late in the decoder: a task takes its rows from input to output in cache.
    if (row_blocks >= 4 * threads.count && method.weights.size() * sizeof(Word) <= 4 << 20) {
        return threads.run<Unit>({.length = row_blocks}, [&](Index, Span block) {
            const Span own = rows_of(block.start);
            const Index plane = own.count + past;
            const Rows<Format> packed = room(row_scratch, plane);
            if (!packed.words) return;
            method.round({own.start, plane}, packed, 0, plane);
            for (Index column = 0; column < columns; column += BREADTH)
                method.compute(packed, 0, plane, own, columns_of(column, BREADTH));
        });
    }

    const Index plane = rows + past, batch = std::max<Index>(4, 16384 / width);
    const Rows<Format> packed = room(shared_scratch, plane);
    if (!packed.words) return;
    threads.run({.length = ceil_div(plane, batch)}, [&](Index, Span task) {
        const Index first = task.start * batch;
        method.round({first, std::min(batch, plane - first)}, packed, first, plane);
    });
    const Tasks tasks{.lanes = row_blocks, .length = ceil_div(columns, STEP), .most = BREADTH / STEP};
    threads.run<Unit>(tasks, [&](Index block, Span steps) {
        const Span own = rows_of(block);
        method.compute(packed, own.start, plane, own, columns_of(steps.start * STEP, steps.count * STEP));
    });
}
