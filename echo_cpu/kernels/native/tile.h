// The innermost loop of a product. A tile is a few rows by one panel of columns, over one scale group.
//
// Its sums stay in registers. Each step loads one word of every column, broadcasts one word of each row, and adds
// their dot products. At the end the integers are scaled and added to the float sums of the earlier groups.
#pragma once
#include "int8.h"
#include "threads.h"

constexpr Index PANEL = 2 * LANES;  // columns in a tile

struct TileJob {
    const Word* rows;  // [block][row][BLOCK], with blocks `row_stride` words apart
    Index row_stride;
    Index row_count;    // that are wanted; the rest of the tile may be computed or not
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

struct RegisterTile : NoUnit {
    static constexpr Index ROWS = LANES == 16 ? 12 : 6;  // three quarters of the registers hold sums
    static void finish() {}

    static INLINE void fetch_rows(const Word* block) {
        UNROLL for (Index r = 0; r < ROWS; r++) _mm_prefetch((const char*)(block + r * BLOCK), _MM_HINT_T0);
    }
    template <class Format>
    static INLINE void add(const TileJob& job, Index row, Index column, Words sum) {
        float* out = job.sums + row * job.sum_stride + column;
        if constexpr (Format::SCALED)
            accumulate(out, sum, load(job.column_scales + column), job.row_scales[row], job.first);
        else
            store(out, job.first ? as_floats(sum) : as_floats(sum) + load(out));
    }
};

// A product calls `run` for each tile, and `finish` before it reads the sums.
template <class Format>
struct Tile : RegisterTile {
    static INLINE void run(const TileJob job) { job.row_count > ROWS / 2 ? run<ROWS>(job) : run<ROWS / 2>(job); }

    template <Index ROWS>
    static INLINE void run(const TileJob job) {
        Words left[ROWS], right[ROWS];
        UNROLL for (Index r = 0; r < ROWS; r++) {
            left[r] = Format::OFFSETS ? load(job.column_offsets) : splat_word(0);
            right[r] = Format::OFFSETS ? load(job.column_offsets + LANES) : splat_word(0);
        }
        const Word *a = job.rows, *b = job.panel;
        const char* ahead = job.ahead;
        for (Index block = job.blocks; block; block--) {
            ahead = fetch(ahead, job.ahead_lines);
            fetch_rows(a + job.row_stride);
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
        UNROLL for (Index r = 0; r < ROWS; r++) add<Format>(job, r, 0, left[r]), add<Format>(job, r, LANES, right[r]);
    }
};

#ifndef VNNI
// Each run of words is summed in 16 bits, in registers, and then added to 32-bit totals in L1.
template <>
struct Tile<Int8> : RegisterTile {
    static INLINE void run(const TileJob job) {
        Words totals[ROWS][2] = {};
        const Word *b = job.panel, *offsets = job.column_offsets;
        const char* ahead = job.ahead;
        for (Index block = 0; block < job.blocks; block++) {
            const Word* a = job.rows + block * job.row_stride;
            ahead = fetch(ahead, job.ahead_lines);
            fetch_rows(a + job.row_stride);
            for (const Word* end = a + BLOCK; a != end; a += Int8::RUN, b += Int8::RUN * PANEL, offsets += PANEL) {
                Words left[ROWS], right[ROWS];
                UNROLL for (Index r = 0; r < ROWS; r++) left[r] = load(offsets), right[r] = load(offsets + LANES);
                UNROLL for (Index k = 0; k < Int8::RUN; k++) {
                    const Words b0 = load(b + k * PANEL), b1 = load(b + k * PANEL + LANES);
                    UNROLL for (Index r = 0; r < ROWS; r++) {
                        const Words word = splat_word(a[r * BLOCK + k]);
                        left[r] = Int8::dot(left[r], word, b0);
                        right[r] = Int8::dot(right[r], word, b1);
                    }
                }
                UNROLL for (Index r = 0; r < ROWS; r++) widen(totals[r][0], left[r]), widen(totals[r][1], right[r]);
            }
        }
        UNROLL for (Index r = 0; r < ROWS; r++)
            UNROLL for (Index j = 0; j < 2; j++) add<Int8>(job, r, j * LANES, totals[r][j]);
    }

    static INLINE void widen(Words& total, Words halves) {
        total = OP(add_epi32)(total, OP(madd_epi16)(halves, splat_word(0x00010001)));
#ifdef GNU_EXTENSIONS
        asm("" : "+m"(total));  // or the totals would take the registers of the runs
#endif
    }
};
#endif
