// The structures in which Python describes an operation. jobs.py declares the same fields in the same order, and
// library.py compares the sizes of both when it loads a build. A null pointer leaves its step out.
#pragma once
#include "vec.h"

struct Packing {
    Word* weights;  // the result
    Index columns, width, taps;
    const void* const* sources;  // per padded column, its [tap][width] values, or null for zeros
    Index bf16;                  // whether those are bf16 or fp32
};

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
    const float* transforms;  // for winograd.h

    Index past() const { return (taps - 1) * dilation; }
    // Rows count from the start of the history.
    const float* input(Index row) const { return row < past() ? history + row * width : x + (row - past()) * width; }
};

struct Strided {
    float* data;  // [row][head][head_size], with rows `stride` floats apart
    Index stride;
};

struct KeyValues {
    Strided keys, values;
    Index rows;
};

struct Attention {
    Strided queries, gate, out;  // out = attention * sigmoid(gate), if there is a gate
    Index rows, heads, head_size;
    const KeyValues* parts;  // one softmax covers them all; the queries' own come last
    Index part_count;
    Index window;  // each query sees this many keys, up to its own; 0 for every key
};

struct Heads {
    Strided x;
    Index rows, heads, head_size;
    const float* gain;  // [head][head_size] for an RMS norm
    const float* rope;  // [position][pair][cos, sin]; row r is at position r % positions
    Index positions, rotated_heads;
    float eps;
};
