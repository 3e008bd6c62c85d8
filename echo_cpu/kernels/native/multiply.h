// The product of packed rows and packed weights, as a series of tiles.
//
// The depth is taken one tap and one scale group at a time, which is a slice. Within a slice each piece of weights is
// read from memory once and used for all the rows, and meanwhile the next piece is fetched.
#pragma once
#include "strassen.h"

template <class Format>
void multiply_tiles(const Slice& s) {
    constexpr Index ROWS = Tile<Format>::ROWS;
    const Index tiles = ceil_div(s.row_count, ROWS), piece_lines = HEADER<Format> / BLOCK + PANEL * s.blocks;
    // The tiles that share a piece each fetch a part of the next from memory, and those that share rows likewise.
    const Index lines = ceil_div(piece_lines, tiles * s.blocks), row_lines = s.following_rows ? ceil_div(ROWS, s.panels) : 0;
    Tile<Format> tile;
    for (Index panel = 0; panel < s.panels; panel++) {
        const Word* piece = s.piece(panel);
        const char* next = (const char*)s.piece(panel + 1);
        for (Index t = 0; t < tiles; t++) {
            const Index r = t * ROWS, fetched = t * lines * s.blocks;
            const Word* next_rows = s.following_rows ? s.following_rows + (r + panel * row_lines) * BLOCK : s.rows;
            tile.run({
                .rows = s.rows + r * BLOCK,
                .row_stride = s.row_stride,
                .row_count = s.row_count - r,
                .panel = piece + HEADER<Format>,
                .blocks = s.blocks,
                .row_scales = s.row_scales + r,
                .column_scales = (const float*)piece,
                .column_offsets = piece + PANEL,
                .sums = s.sums + r * s.sum_stride + panel * PANEL,
                .sum_stride = s.sum_stride,
                .first = s.first,
                .ahead = next + fetched * 64,
                .ahead_lines = fetched < piece_lines ? lines : 0,
                .rows_ahead = (const char*)next_rows,
                .rows_ahead_lines = row_lines,
            });
        }
    }
    tile.finish();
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
        const Slice slice{
            .rows = a.at(group, row),
            .row_stride = a.capacity * BLOCK,
            .row_count = rows.count,
            .blocks = w.depth.blocks_in(group),
            .row_scales = a.scales(group) + row,
            .pieces = pieces(i),
            .piece_stride = w.taps * w.tap_size(),
            .panels = columns.count / PANEL,
            .following = pieces(std::min(i + 1, count - 1)),
            .sums = sums,
            .sum_stride = stride,
            .first = i == 0,
            .following_rows = group + 1 < groups ? a.at(group + 1, row) : nullptr,
        };
        if (Strassen::SERVES<Format> && Strassen::pays(slice))
            Strassen::multiply(slice);
        else
            multiply_tiles<Format>(slice);
    }
}
