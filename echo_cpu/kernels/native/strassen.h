// The int16 product with fewer multiplications, for AVX2, where they set the pace. Two identities are nested:
//
// - Strassen's, once: seven half-size products instead of eight.
// - In each of those, Winograd's for inner products: a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1. The last two
//   terms belong to a row or a column alone. That trades half the multiplications for additions, which have more ports.
//
// Both work on the rounded integers. Sums of four of those fit 16 bits, and int32 sums that wrap on the way end in
// range, so the result is the plain product's to the last bit.
#pragma once
#include <type_traits>

#include "matrix.h"

struct Strassen {
    // With wider or fused instructions the products are too quick to repay the additions.
    template <class Format>
    static constexpr bool SERVES = PLAIN_AVX2 && std::is_same_v<Format, Int16>;
    static constexpr Index ROWS = 4, TILE = ROWS * BLOCK;
    static constexpr Index PAIR = BLOCK / 2;  // word k of a block is paired with word k + PAIR

    // Adding operands must be repaid by enough rows, columns and depth.
    static bool pays(const Slice& s) {
        return s.row_count >= 96 && s.panels >= 12 && s.blocks >= 6 && s.panels % 2 == 0 && s.blocks % 2 == 0;
    }

    static constexpr auto plus = [](Words a, Words b) { return OP(add_epi16)(a, b); };
    static constexpr auto minus = [](Words a, Words b) { return OP(sub_epi16)(a, b); };
    static constexpr auto alone = [](Words a, Words) { return a; };
    static constexpr auto add = [](Words a, Words b) { return OP(add_epi32)(a, b); };
    static constexpr auto subtract = [](Words a, Words b) { return OP(sub_epi32)(a, b); };

    // Rows are halved into the first `half` and the rest, the depth down its middle, and columns into pairs of panels.
    static void multiply(const Slice s) {
        const Index half = round_up(ceil_div(s.row_count, 2), ROWS), blocks = s.blocks / 2, tiles = half / ROWS;
        const Index left_size = operand_size(half, blocks), right_size = blocks * BLOCK * PANEL, product_size = half * PANEL;
        Word* left = strassen_scratch.words(7 * (left_size + product_size + half) + right_size + PANEL);
        if (!left) return;
        Word *right = left + 7 * left_size, *column_terms = right + right_size;
        Word *products = column_terms + PANEL, *row_terms = products + 7 * product_size;
        add_rows(s, half, left, row_terms);

        const Index lines = ceil_div(2 * (PANEL + 1), 3 * tiles);
        for (Index panel = 0; panel < s.panels; panel += 2) {
            const Word *b11 = s.piece(panel) + HEADER<Int16>, *b12 = s.piece(panel + 1) + HEADER<Int16>;
            const Word *b21 = b11 + right_size, *b22 = b12 + right_size;
            for (Index m = 0; m < 7; m++) {
                auto use = [&](auto operation, const Word* x, const Word* y) {
                    add_columns(operation, x, y, blocks, right, column_terms);
                };
                switch (m) {
                    case 0: use(plus, b11, b22); break;
                    case 1: use(alone, b11, b11); break;
                    case 2: use(minus, b12, b22); break;
                    case 3: use(minus, b21, b11); break;
                    case 4: use(alone, b22, b22); break;
                    case 5: use(plus, b11, b12); break;
                    case 6: use(plus, b21, b22); break;
                }
                // Three products each fetch one of the next two pieces from memory.
                const char* next = (const char*)s.piece(panel + 2 + m / 3 % 2);
                for (Index t = 0; t < tiles; t++) {
                    const Index fetched = (m % 3 * tiles + t) * lines * blocks;
                    if (m < 6 && fetched < (PANEL + 1) * s.blocks) fetch(next + fetched * 64, lines * blocks);
                    tile(left + m * left_size + t * blocks * TILE, row_terms + m * half + t * ROWS, right, column_terms, blocks,
                         products + m * product_size + t * ROWS * PANEL);
                }
            }
            add_products(s, half, panel, products);
        }
    }

    // ROWS x PANEL inner products. Their operands take the other half of the registers.
    static INLINE void tile(const Word* a, const Word* row_terms, const Word* b, const Word* column_terms, Index blocks,
                            Word* out) {
        Words sums[ROWS][2];
        UNROLL for (Index r = 0; r < ROWS; r++)
            UNROLL for (Index j = 0; j < 2; j++) sums[r][j] = subtract(load(column_terms + j * LANES), splat_word(row_terms[r]));
        for (const Word* end = a + blocks * TILE; a != end; a += TILE, b += BLOCK * PANEL) {
            UNROLL for (Index k = 0; k < PAIR; k++) {
                const Words b0[2] = {load(b + k * PANEL), load(b + k * PANEL + LANES)};
                const Words b1[2] = {load(b + (k + PAIR) * PANEL), load(b + (k + PAIR) * PANEL + LANES)};
                UNROLL for (Index r = 0; r < ROWS; r++) {
                    const Words a0 = splat_word(a[r * BLOCK + k]), a1 = splat_word(a[r * BLOCK + k + PAIR]);
                    UNROLL for (Index j = 0; j < 2; j++) sums[r][j] = Int16::dot(sums[r][j], plus(a0, b1[j]), plus(a1, b0[j]));
                }
            }
        }
        UNROLL for (Index r = 0; r < ROWS; r++)
            UNROLL for (Index j = 0; j < 2; j++) store(out + r * PANEL + j * LANES, sums[r][j]);
    }

    // One right operand, and minus the b0 b1 of each column.
    template <class Operation>
    static INLINE void add_columns(Operation operation, const Word* x, const Word* y, Index blocks, Word* out, Word* terms) {
        Words sums[2] = {splat_word(0), splat_word(0)};
        for (Index block = 0; block < blocks; block++, x += BLOCK * PANEL, y += BLOCK * PANEL, out += BLOCK * PANEL)
            UNROLL for (Index v = 0; v < 2 * PAIR; v++) {
                const Index i = v * LANES, other = i + PAIR * PANEL;
                const Words b0 = operation(load(x + i), load(y + i)), b1 = operation(load(x + other), load(y + other));
                store(out + i, b0), store(out + other, b1);
                sums[v % 2] = Int16::dot(sums[v % 2], b0, b1);
            }
        UNROLL for (Index j = 0; j < 2; j++) store(terms + j * LANES, subtract(splat_word(0), sums[j]));
    }

    // Padded, or the seven would crowd a few cache sets.
    static Index operand_size(Index half, Index blocks) { return (half * blocks + 9) * BLOCK; }

    // The seven left operands, each as [tile][block][row][BLOCK], and the a0 a1 of their rows.
    static void add_rows(const Slice s, Index half, Word* left, Word* terms) {
        const Index blocks = s.blocks / 2, size = operand_size(half, blocks);
        for (Index r = 0; r < half; r++) {
            Words sums[7] = {};
            for (Index block = 0; block < blocks; block++) {
                Words operands[2][7];
                UNROLL for (Index j = 0; j < 2; j++) {
                    // Past the last row lie stale words, whose sums could overflow.
                    auto at = [&](Index row, Index b) {
                        const Word* words = s.rows + b * s.row_stride + row * BLOCK + j * PAIR;
                        if (j == 0) _mm_prefetch((const char*)(words + 2 * BLOCK), _MM_HINT_T0);
                        return row < s.row_count ? load(words) : splat_word(0);
                    };
                    const Words a11 = at(r, block), a12 = at(r, blocks + block);
                    const Words a21 = at(half + r, block), a22 = at(half + r, blocks + block);
                    const Words seven[7] = {plus(a11, a22), plus(a21, a22), a11, a22,
                                            plus(a11, a12), minus(a21, a11), minus(a12, a22)};
                    Word* out = left + (r / ROWS * blocks + block) * TILE + r % ROWS * BLOCK + j * PAIR;
                    UNROLL for (Index m = 0; m < 7; m++) store(out + m * size, operands[j][m] = seven[m]);
                }
                UNROLL for (Index m = 0; m < 7; m++) sums[m] = Int16::dot(sums[m], operands[0][m], operands[1][m]);
            }
            UNROLL for (Index m = 0; m < 7; m++) terms[m * half + r] = sum_of(sums[m]);
        }
    }

    // The four quarters of the result, scaled and added to the sums.
    static void add_products(const Slice s, Index half, Index panel, const Word* products) {
        const float *scales1 = (const float*)s.piece(panel), *scales2 = (const float*)s.piece(panel + 1);
        for (Index r = 0; r < half; r++)
            UNROLL for (Index j = 0; j < PANEL; j += LANES) {
                auto m = [&](Index i) { return load(products + ((i - 1) * half + r) * PANEL + j); };
                auto put = [&](Index row, Words first, Words second) {
                    float* out = s.sums + row * s.sum_stride + panel * PANEL + j;
                    accumulate(out, first, load(scales1 + j), s.row_scales[row], s.first);
                    accumulate(out + PANEL, second, load(scales2 + j), s.row_scales[row], s.first);
                };
                put(r, add(add(m(1), m(4)), subtract(m(7), m(5))), add(m(3), m(5)));
                if (half + r < s.row_count) put(half + r, add(m(2), m(4)), add(add(m(3), m(6)), subtract(m(1), m(2))));
            }
    }
};
