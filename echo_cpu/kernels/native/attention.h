// Attention, and the norm and rotation of the heads before it.
//
// For each head, the keys and the values are packed as if they were a layer's weights. A task then takes a few rows of
// queries through three steps while they are in cache: a product with the keys gives the scores, a softmax rounds
// those into a second left operand, and a product with the values gives the output, which the gate scales.
#pragma once
#include <limits>

#include "jobs.h"
#include "multiply.h"

inline void prepare_heads(const Threads& threads, const Heads job) {
    const Index size = job.head_size, batch = 16;
    const Words lanes = lane_numbers();
    const Words even = BITS(and)(lanes, splat_word(~1u)), odd = BITS(or)(lanes, splat_word(1));
    const Words negate_even = BITS(xor)(OP(slli_epi32)(lanes, 31), splat_word(1u << 31));
    threads.run({.length = ceil_div(job.rows, batch)}, [&](Index, Span task) {
        for (Index r = task.start * batch; r < std::min(job.rows, (task.start + 1) * batch); r++)
            for (Index h = 0; h < job.heads; h++) {
                float* x = job.x.data + r * job.x.stride + h * size;
                const float* rope = h < job.rotated_heads ? job.rope + r % job.positions * size : nullptr;
                const Vec scale = splat(job.gain ? inverse_rms(x, size, job.eps) : 1);
                for (Index i = 0; i < size; i += LANES) {
                    Vec v = load(x + i, size - i);
                    if (job.gain) v = v * scale * load(job.gain + h * size + i, size - i);
                    if (rope) {
                        const Vec turn = load(rope + i, size - i);
                        const Vec sine = as_floats(BITS(xor)(as_words(pick(turn, odd)), negate_even));
                        v = muladd(partner(v, 1), sine, v * pick(turn, even));
                    }
                    store(x + i, v, size - i);
                }
            }
    });
}

// Values are weights whose depth runs over the keys, so they are packed down their columns. The rows lie
// a power of two apart and would evict each other, so each group is first copied side by side.
template <class Format>
void pack_values(const float* const* rows, Index offset, Index size, const Weights<Format>& out) {
    const Index stride = out.columns + 16, keys = out.depth.width;
    float* copy = sum_scratch.floats(SCALE_GROUP * stride);
    if (!copy) return;
    for (Index group = 0; group < out.depth.groups; group++) {
        const Index count = out.depth.blocks_in(group) * out.depth.PER_BLOCK;
        for (Index r = 0, key = group * SCALE_GROUP; r < count; r++, key++) {
            if (key + 8 < keys) fetch((const char*)(rows[key + 8] + offset), ceil_div(size, 16));
            for (Index i = 0; i < out.columns; i += LANES)
                store(copy + r * stride + i, key < keys ? load(rows[key] + offset + i, size - i) : splat(0));
        }
        for (Index column = 0; column < out.columns; column += LANES) {
            auto value = [&](Index r) { return load(copy + r * stride + column); };
            Word* piece = out.piece(column, 0, group) + column % PANEL;
            Vec scale = splat(1);
            if constexpr (Format::SCALED) {
                Vec peak = splat(0), squares = splat(0);
                for (Index r = 0; r < count; r += 2) {
                    const Vec a = value(r), b = value(r + 1);
                    peak = larger(peak, larger(magnitude(a), magnitude(b))), squares = squares + muladd(a, a, b * b);
                }
                const Vec by_peak = larger(splat(1e-20f), peak / splat(Format::PEAK));
                const Vec step = larger(by_peak, OP(sqrt_ps)(squares) / splat(Format::NORM));
                store((float*)piece, step);
                scale = scale / step;
            }
            for (Index r = 0; r < count; r += 2)
                store(piece + HEADER<Format> + r / 2 * PANEL, Format::pair(value(r) * scale, value(r + 1) * scale));
        }
    }
}

// Rounds one row of unnormalised probabilities, from scores in base 2 of which it sees [from, to). Returns their sum.
template <class Format>
float softmax(float* scores, Index from, Index to, const Rows<Format>& out, Index row) {
    constexpr float UNSEEN = -std::numeric_limits<float>::infinity();
    const Index padded = out.depth.blocks * out.depth.PER_BLOCK;
    std::fill(scores, scores + from, UNSEEN), std::fill(scores + to, scores + padded, UNSEEN);
    Vec even = splat(UNSEEN), odd = even;
    for (Index i = 0; i < padded; i += 2 * LANES)
        even = larger(even, load(scores + i)), odd = larger(odd, load(scores + i + LANES));
    const Vec top = splat(max_of(larger(even, odd)));
    Vec sum = splat(0);
    out.set(row, [&](Index i, Index) {
        const Vec p = power_of_two(load(scores + i) - top);
        sum = sum + p;
        return p;
    });
    return sum_of(sum);
}

template <class Format>
void attend(const Threads& threads, const Attention& job) {
    using Unit = Tile<Format>;
    const Index size = job.head_size;
    Index keys = 0;
    for (Index part = 0; part < job.part_count; part++) keys += job.parts[part].rows;
    const float** key_rows = pointer_scratch.room<const float*>(2 * keys);
    if (!key_rows) return;
    const float** value_rows = key_rows + keys;
    for (Index i = 0, key = 0; i < job.part_count; i++) {
        const KeyValues& part = job.parts[i];
        for (Index r = 0; r < part.rows; r++, key++) {
            key_rows[key] = part.keys.data + r * part.keys.stride;
            value_rows[key] = part.values.data + r * part.values.stride;
        }
    }
    const Index key_words = Weights<Format>(keys, size, 1).size(), head_words = key_words + Weights<Format>(size, keys, 1).size();
    Word* shared = shared_scratch.words(job.heads * head_words);
    if (!shared) return;
    auto keys_of = [&](Index head) { return Weights<Format>(keys, size, 1, shared + head * head_words); };
    auto values_of = [&](Index head) { return Weights<Format>(size, keys, 1, shared + head * head_words + key_words); };

    threads.run({.lanes = job.heads, .length = 2}, [&](Index head, Span task) {
        if (task.start == 0) return pack_values(value_rows, head * size, size, values_of(head));
        const Weights<Format> packed = keys_of(head);
        for (Index first = 0; first < packed.columns; first += PANEL)
            packed.set(first, 0, [&](Index key) {
                if (key + 8 < keys) fetch((const char*)(key_rows[key + 8] + head * size), ceil_div(size, 16));
                const float* row = key < keys ? key_rows[key] + head * size : nullptr;
                return [row](Index i, Index n) { return row ? load(row + i, n) : splat(0); };
            });
    });

    static constexpr Index HEIGHT = Unit::ROWS == 32 ? 32 : 48;  // static, or MSVC refuses it as a bound in the lambda
    threads.run<Unit>({.lanes = job.heads, .length = ceil_div(job.rows, HEIGHT)}, [&](Index head, Span task) {
        const Index first = task.start * HEIGHT, count = std::min(HEIGHT, job.rows - first);
        auto row_of = [&](const Strided& x, Index r) { return x.data + (first + r) * x.stride + head * size; };
        const Weights<Format> k = keys_of(head), v = values_of(head);
        Rows<Format> queries(count, size), probabilities(count, keys);
        queries.words = probabilities.words = row_scratch.words(std::max(queries.size(), probabilities.size()));
        const Index stride = std::max(k.columns, v.columns) + 16;
        float* sums = sum_scratch.floats(HEIGHT * stride);
        if (!queries.words || !sums) return;

        const Vec temperature = splat(LOG2_E / std::sqrt(float(size)));
        for (Index r = 0; r < count; r++) fetch((const char*)row_of(job.queries, r), ceil_div(size, 16));
        for (Index r = 0; r < count; r++)
            queries.set(r, [&, q = row_of(job.queries, r)](Index i, Index n) { return load(q + i, n) * temperature; });
        queries.end_at(count);
        multiply(queries, {0, count}, k, {0, k.columns}, sums, stride);

        float totals[HEIGHT];
        for (Index r = 0; r < count; r++) {
            const Index to = job.window ? keys - job.rows + first + r + 1 : keys;
            totals[r] = softmax(sums + r * stride, job.window ? std::max<Index>(0, to - job.window) : 0, to, probabilities, r);
            if (job.gate.data) fetch((const char*)row_of(job.gate, r), ceil_div(size, 16));
            fetch((const char*)row_of(job.out, r), ceil_div(size, 16));
        }
        probabilities.end_at(count);
        multiply(probabilities, {0, count}, v, {0, v.columns}, sums, stride);

        for (Index r = 0; r < count; r++)
            for (Index i = 0; i < size; i += LANES) {
                Vec y = load(sums + r * stride + i) * splat(1 / totals[r]);
                if (job.gate.data) y = y * sigmoid(load(row_of(job.gate, r) + i, size - i));
                store(row_of(job.out, r) + i, y, size - i);
            }
    });
}
