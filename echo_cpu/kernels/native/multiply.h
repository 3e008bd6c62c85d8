// The product of packed rows and packed weights.
#pragma once
#include "strassen.h"

template <class Format>
void multiply_tiles(const Slice& s) {
    constexpr Index ROWS = Tile<Format>::ROWS;
    const Index tiles = ceil_div(s.row_count, ROWS);
    // The tiles that share a piece each fetch a part of the next from memory, and those that share rows likewise.
    const Index lines = ceil_div(PANEL + 1, tiles), row_lines = s.following_rows ? ceil_div(ROWS, s.panels) : 0;
    for (Index panel = 0; panel < s.panels; panel++) {
        const Word* piece = s.piece(panel);
        const char* next = (const char*)s.piece(panel + 1);
        for (Index t = 0; t < tiles; t++) {
            const Index r = t * ROWS, fetched = t * lines * s.blocks;
            const Word* next_rows = s.following_rows ? s.following_rows + (r + panel * row_lines) * BLOCK : s.rows;
            Tile<Format>::run({s.rows + r * BLOCK, s.row_stride, piece + HEADER, s.blocks, s.row_scales + r,
                               (const float*)piece, piece + PANEL, s.sums + r * s.sum_stride + panel * PANEL, s.sum_stride,
                               s.first, next + fetched * 64, fetched < (PANEL + 1) * s.blocks ? lines : 0,
                               (const char*)next_rows, row_lines});
        }
    }
}

// sums[r][c] = the sum over the first `taps` of rows[r + tap * dilation] . weights[c][tap].
// `sums` needs room for whole tiles.
template <class Format>
void multiply(const Rows<Format>& a, Span rows, const Weights<Format>& w, Span columns, float* sums, Index stride,
              Index taps = 1, Index dilation = 0) {
    const Index groups = w.depth.groups, count = taps * groups;
    auto pieces = [&](Index i) { return w.piece(columns.start, i / groups, i % groups); };
    for (Index i = 0; i < count; i++) {
        const Index group = i % groups, row = rows.start + i / groups * dilation;
        const Slice slice{a.at(group, row), a.capacity * BLOCK, rows.count, w.depth.blocks_in(group), a.scales(group) + row,
                          pieces(i), w.taps * w.tap_size(), columns.count / PANEL, pieces(std::min(i + 1, count - 1)),
                          sums, stride, i == 0, group + 1 < groups ? a.at(group + 1, row) : nullptr};
        if (Strassen::SERVES<Format> && Strassen::pays(slice))
            Strassen::multiply(slice);
        else
            multiply_tiles<Format>(slice);
    }
}
