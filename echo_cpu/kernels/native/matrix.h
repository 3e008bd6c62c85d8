// The two operands of a product, in the layouts that a tile reads in order.
//
// Along the depth, a row is divided into scale groups of 512 elements, and those into blocks of one cache line.
// `Rows` holds activations, and `Weights` holds columns in panels as wide as a tile. One scale group of one panel is
// a piece, which is small enough to stay in L1 while all the rows pass over it.
#pragma once
#include "amx.h"
#include "threads.h"

constexpr Index COLUMN_UNIT = 32;  // columns are padded to this
template <class Format>
constexpr Index HEADER = (1 + Format::OFFSETS) * PANEL;  // words before a piece's weights

inline Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
inline Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }

// How a row of `width` elements divides into blocks and scale groups.
template <class Format>
struct Depth {
    static constexpr Index PER_BLOCK = BLOCK * Format::PER_WORD, GROUP_BLOCKS = SCALE_GROUP / PER_BLOCK;
    Index width, blocks, groups;

    explicit Depth(Index width) : width(width), blocks(ceil_div(width, PER_BLOCK)), groups(ceil_div(width, SCALE_GROUP)) {}
    Index blocks_in(Index group) const { return std::min(GROUP_BLOCKS, blocks - group * GROUP_BLOCKS); }

    // Gathers one group from value(i, remaining), which gives the vector at element i, zero past the end.
    template <class Value>
    INLINE float pack(Index group, Value value, Word* out, Index stride, bool weights) const {
        alignas(64) float x[SCALE_GROUP];
        const Index start = group * SCALE_GROUP, n = blocks_in(group) * PER_BLOCK, whole = std::min(n, width - start) / LANES * LANES;
        for (Index i = 0; i < whole; i += LANES) store(x + i, value(start + i, LANES));
        for (Index i = whole; i < n; i += LANES) store(x + i, value(start + i, width - start - i));
        return Format::pack(x, n, out, stride, weights);
    }
};

// Activations: words [block][row][BLOCK], then scales [group][row]. A tile may start at any row, so a
// convolution's taps are the same rows at different offsets.
template <class Format>
struct Rows {
    Depth<Format> depth;
    Index capacity;  // room for a last, partial tile; odd, so that blocks fall into different cache sets
    Word* words = nullptr;

    Rows(Index rows, Index width) : depth(width), capacity((rows + Tile<Format>::ROWS) | 1) {}
    Index size() const { return (depth.blocks * BLOCK + depth.groups) * capacity; }
    Word* at(Index group, Index row) const { return words + (group * depth.GROUP_BLOCKS * capacity + row) * BLOCK; }
    float* scales(Index group) const { return (float*)words + (depth.blocks * BLOCK + group) * capacity; }

    template <class Value>
    INLINE void set(Index row, Value value) const {
        for (Index c = 0; c < depth.groups; c++) scales(c)[row] = depth.pack(c, value, at(c, row), capacity * BLOCK, false);
    }
    // The sums of the rows past the end are never read, but stale scales could be slow denormals.
    void end_at(Index row) const {
        for (Index c = 0; c < depth.groups; c++) std::fill(scales(c) + row, scales(c) + row + Tile<Format>::ROWS, 0.f);
    }
};

// Weights: [panel][tap][group] of pieces. A piece is scales [PANEL], offsets [OFFSETS][PANEL], words [word][PANEL].
template <class Format>
struct Weights {
    Depth<Format> depth;
    Index columns, taps;
    Word* words;

    Weights(Index columns, Index width, Index taps, Word* words = nullptr)
        : depth(width), columns(round_up(columns, COLUMN_UNIT)), taps(taps), words(words) {}
    Index tap_size() const { return depth.groups * HEADER<Format> + depth.blocks * BLOCK * PANEL; }
    Index size() const { return columns / PANEL * taps * tap_size(); }
    Word* piece(Index column, Index tap, Index group) const {
        return words + (column / PANEL * taps + tap) * tap_size() + group * (HEADER<Format> + depth.GROUP_BLOCKS * BLOCK * PANEL);
    }

    // Fills one panel. source(column) gives that column's value function, as for Depth::pack.
    template <class Source>
    void set(Index first, Index tap, Source source) const {
        alignas(64) Word packed[PANEL][SCALE_GROUP / Format::PER_WORD + BLOCK];
        for (Index c = 0; c < depth.groups; c++) {
            Word* out = piece(first, tap, c);
            const Index n = depth.blocks_in(c) * BLOCK;
            for (Index j = 0; j < PANEL; j++) ((float*)out)[j] = depth.pack(c, source(first + j), packed[j], BLOCK, true);
            for (Index w = 0; w < n; w++)
                UNROLL for (Index j = 0; j < PANEL; j++) out[HEADER<Format> + w * PANEL + j] = packed[j][w];
            if constexpr (Format::OFFSETS > 0) {
                std::fill(out + PANEL, out + HEADER<Format>, 0);
                for (Index j = 0; j < PANEL; j += LANES) Format::offsets(out + HEADER<Format> + j, n, PANEL, out + PANEL + j);
            }
        }
    }
};

// One tap and one scale group of a product: the rows that it reads, and where its sums go.
struct Slice {
    const Word* rows;  // as in TileJob
    Index row_stride, row_count, blocks;
    const float* row_scales;
    const Word* pieces;  // `panels` of them, `piece_stride` words apart
    Index piece_stride, panels;
    const Word* following;  // the first piece of the next slice
    float* sums;
    Index sum_stride;
    bool first;
    const Word* following_rows;  // those of the next slice, or null if they are the same

    // Panels past the last are the next slice's, for prefetching.
    const Word* piece(Index panel) const {
        return panel < panels ? pieces + panel * piece_stride : following + (panel - panels) * piece_stride;
    }
};
