// A convolution of seven taps with 13 products for every 28. ../winograd.py has the method and its matrices.
//
// With dilation d, transformed row t stands for the outputs at top(t) + (0, 1, 2, 3) * d. Each of the seven
// points has a plane of rows and a block of weights' columns. The points come in pairs of opposite sign, and the last
// is infinity, so both transforms split into an even and an odd half that a pair shares.
#pragma once
#include "product.h"

struct Winograd {
    static constexpr Index PLANES = 7, LAST = PLANES - 1, GROUP = 4, HEIGHT = 96, BREADTH = 128;
    const Product& job;  // its width and columns are multiples of COLUMN_UNIT, and it has a Snake
    const Weights<Int16> weights{PLANES * job.columns, job.width, 2, job.weights};
    const Index past = job.dilation, rows = ceil_div(job.rows, GROUP * past) * past;

    Index top(Index row) const { return row / past * GROUP * past + row % past; }

    void round(Span from, const Rows<Int16>& packed, Index to, Index plane) const {
        const Index width = job.width, d = job.dilation, overlap = PLANES - GROUP;
        const float *alpha = job.alpha, *inverse = job.inverse_alpha, *matrix = job.transforms;
        float* points = sum_scratch.floats((PLANES + overlap) * width);
        if (!points) return;
        float* carried = points + PLANES * width;
        // Row t + d reads the last three of row t's inputs, so their Snake is carried over.
        for (Index phase = 0; phase < d; phase++)
            for (Index r = phase; r < from.count; r += d) {
                const float* x[PLANES];
                for (Index k = 0, row = top(from.start + r); k < PLANES; k++, row += d)
                    x[k] = row < job.past() + job.rows ? job.input(row) : nullptr;
                for (Index i = 0; i < width; i += LANES) {
                    Vec v[PLANES];
                    UNROLL for (Index k = 0; k < PLANES; k++)
                        v[k] = k < overlap && r >= d ? load(carried + k * width + i)
                               : x[k]                ? snake(load(x[k] + i), load(alpha + i), load(inverse + i))
                                                     : splat(0);
                    UNROLL for (Index k = 0; k < overlap; k++) store(carried + k * width + i, v[GROUP + k]);
                    UNROLL for (Index p = 0; p < LAST; p += 2) {
                        const Vec even = mix(matrix + p * PLANES, v, 0), odd = mix(matrix + p * PLANES, v, 1);
                        store(points + p * width + i, even + odd), store(points + (p + 1) * width + i, even - odd);
                    }
                    const float* last = matrix + LAST * PLANES;
                    store(points + LAST * width + i, muladd(v[LAST], splat(last[LAST]), mix(last, v, 0)));
                }
                for (Index p = 0; p < PLANES; p++)
                    packed.set(p * plane + to + r, [=](Index i, Index n) { return load(points + p * width + i, n); });
            }
    }

    void compute(const Rows<Int16>& packed, Index start, Index plane, Span rows, Span columns) const {
        const Index stride = columns.count + 16, size = HEIGHT * stride + 16;
        float* sums = sum_scratch.floats(PLANES * size);
        if (!sums) return;
        for (Index p = 0; p < PLANES; p++)  // the last point's second tap is zero
            multiply(packed, {p * plane + start, rows.count}, weights, {p * job.columns + columns.start, columns.count},
                     sums + p * size, stride, p < LAST ? 2 : 1, job.dilation);

        const float* matrix = job.transforms + PLANES * PLANES;
        for (Index r = 0; r < rows.count; r++, sums += stride) {
            for (Index i = 0; i < columns.count; i += LANES) {
                Vec v[PLANES];
                UNROLL for (Index p = 0; p < LAST; p += 2) {
                    const Vec plus = load(sums + p * size + i), minus = load(sums + (p + 1) * size + i);
                    v[p] = plus + minus, v[p + 1] = minus - plus;
                }
                UNROLL for (Index k = 0; k < GROUP; k++) {
                    const Vec y = mix(matrix + k * PLANES, v, k % 2);
                    store(sums + k * size + i, k == GROUP - 1 ? y + load(sums + LAST * size + i) : y);
                }
            }
            for (Index k = 0, row = top(rows.start + r); k < GROUP && row < job.rows; k++, row += job.dilation)
                write_output(job, sums + k * size, stride, {row, 1}, columns);
        }
    }

    // The terms 0, 2 and 4 of a dot product, or 1, 3 and 5.
    static INLINE Vec mix(const float* factors, const Vec* v, Index first) {
        Vec sum = v[first] * splat(factors[first]);
        UNROLL for (Index k = first + 2; k < LAST; k += 2) sum = muladd(v[k], splat(factors[k]), sum);
        return sum;
    }
};
