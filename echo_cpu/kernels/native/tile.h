// The innermost loop: one tile of sums, held in registers over one group.
#pragma once
#include "formats.h"

constexpr Index PANEL = 2 * LANES;  // columns in a tile

struct TileJob {
    const Word* rows;  // [block][row][BLOCK], with blocks `row_stride` words apart
    Index row_stride;
    const Word* panel;  // [word][PANEL]
    Index blocks;
    const float* row_scales;
    const float* column_scales;
    const Word* column_offsets;
    float* sums;  // [row][`sum_stride`]
    Index sum_stride;
    bool first;         // overwrite the sums instead of adding to them
    const char* ahead;  // weights that will be needed next: `ahead_lines` lines are fetched per block
    Index ahead_lines;
    const char* rows_ahead;  // the same for rows, a block apart; only AMX outruns the hardware's prefetcher
    Index rows_ahead_lines;
};

INLINE const char* fetch(const char* address, Index lines) {
    for (; lines; lines--, address += 64) _mm_prefetch(address, _MM_HINT_T1);
    return address;
}

INLINE void accumulate(float* out, Words sum, Vec column_scales, float row_scale, bool first) {
    store(out, muladd(to_float(sum) * column_scales, splat(row_scale), first ? splat(0) : load(out)));
}

template <class Format>
struct Tile {
    static constexpr Index ROWS = LANES == 16 ? 12 : 6;  // three quarters of the registers hold sums
    static void enter() {}
    static void leave() {}

    static INLINE void run(const TileJob job) {
        Words left[ROWS], right[ROWS];
        UNROLL for (Index r = 0; r < ROWS; r++) {
            left[r] = Format::OFFSET ? load(job.column_offsets) : splat_word(0);
            right[r] = Format::OFFSET ? load(job.column_offsets + LANES) : splat_word(0);
        }
        const Word *a = job.rows, *b = job.panel;
        const char* ahead = job.ahead;
        for (Index block = job.blocks; block; block--) {
            ahead = fetch(ahead, job.ahead_lines);
            UNROLL for (Index r = 0; r < ROWS; r++) _mm_prefetch((const char*)(a + job.row_stride + r * BLOCK), _MM_HINT_T0);
            for (const Word* end = a + BLOCK; a != end; a += 4, b += 4 * PANEL)
                UNROLL for (Index k = 0; k < 4; k++) {
                    const Words b0 = load(b + k * PANEL), b1 = load(b + k * PANEL + LANES);
                    UNROLL for (Index r = 0; r < ROWS; r++) {
                        const Words word = splat_word(a[r * BLOCK + k]);
                        left[r] = Format::dot(left[r], word, b0);
                        right[r] = Format::dot(right[r], word, b1);
                    }
                }
            a += job.row_stride - BLOCK;
        }
        UNROLL for (Index r = 0; r < ROWS; r++) add(job, r, 0, left[r]), add(job, r, LANES, right[r]);
    }

    static INLINE void add(const TileJob& job, Index row, Index column, Words sum) {
        float* out = job.sums + row * job.sum_stride + column;
        if constexpr (Format::SCALED)
            accumulate(out, sum, load(job.column_scales + column), job.row_scales[row], job.first);
        else
            store(out, job.first ? as_floats(sum) : as_floats(sum) + load(out));
    }
};

#ifdef __AMX_BF16__
// Tiles 0 to 3 hold 32 x 32 sums, 4 and 5 the rows, 6 and 7 the weights.
template <>
struct Tile<Bf16> {
    static constexpr Index ROWS = 32;

    // Other libraries reconfigure the tiles, so each thread sets them for each product.
    static void enter() {
        alignas(64) static const struct {
            std::uint8_t palette[16];
            std::uint16_t bytes[16];
            std::uint8_t rows[16];
        } shapes = {{1}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
        _tile_loadconfig(&shapes);
    }
    static void leave() { _tile_release(); }

    static INLINE void run(const TileJob& job) {
        asm volatile("" ::: "memory");  // GCC's tile loads do not declare what they read
        float *top = job.sums, *bottom = top + 16 * job.sum_stride;
        const Index pitch = job.sum_stride * 4;
        if (job.first) {
            _tile_zero(0);
            _tile_zero(1);
            _tile_zero(2);
            _tile_zero(3);
        } else {
            _tile_loadd(0, top, pitch);
            _tile_loadd(1, top + 16, pitch);
            _tile_loadd(2, bottom, pitch);
            _tile_loadd(3, bottom + 16, pitch);
        }
        const Word *a = job.rows, *b = job.panel;
        const char *ahead = job.ahead, *rows_ahead = job.rows_ahead;
        for (Index block = job.blocks; block; block--, a += job.row_stride, b += BLOCK * PANEL) {
            _tile_stream_loadd(4, a, 64);  // the rows pass through L1 without evicting the panel
            _tile_loadd(6, b, PANEL * 4);
            _tile_dpbf16ps(0, 4, 6);
            _tile_loadd(7, b + 16, PANEL * 4);
            _tile_dpbf16ps(1, 4, 7);
            _tile_stream_loadd(5, a + 16 * BLOCK, 64);
            _tile_dpbf16ps(2, 5, 6);
            _tile_dpbf16ps(3, 5, 7);
            fetch(rows_ahead, job.rows_ahead_lines), rows_ahead += job.row_stride * 4;
            ahead = fetch(ahead, job.ahead_lines);
        }
        _tile_stored(0, top, pitch);
        _tile_stored(1, top + 16, pitch);
        _tile_stored(2, bottom, pitch);
        _tile_stored(3, bottom + 16, pitch);
    }
};
#endif
