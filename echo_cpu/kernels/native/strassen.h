// One level of Strassen's algorithm: seven half-size products instead of eight.
//
// It works on the rounded integers. Their sums fit 16 bits, and int32 sums that wrap on the way end in range,
// so the result is the plain product's to the last bit.
#pragma once
#include <type_traits>

#include "matrix.h"
#include "threads.h"

struct Strassen {
    using Unit = Tile<Int16>;
    static constexpr Index ROWS = Unit::ROWS, TILE = ROWS * BLOCK;

    // With wider or fused instructions the products are too quick to repay the additions.
    template <class Format>
#if defined(VNNI) || defined(__AVX512F__)
    static constexpr bool SERVES = false;
#else
    static constexpr bool SERVES = std::is_same_v<Format, Int16>;
#endif

    // Adding operands must be repaid by enough rows, columns and depth.
    static bool pays(const Slice& s) {
        return s.row_count >= 96 && s.panels >= 16 && s.blocks >= 12 && s.panels % 2 == 0 && s.blocks % 2 == 0;
    }

    // Padded, or the seven would crowd a few cache sets.
    static Index operand_size(Index half, Index blocks) { return (half * blocks + 9) * BLOCK; }

    static constexpr auto plus = [](Words a, Words b) { return OP(add_epi16)(a, b); };
    static constexpr auto minus = [](Words a, Words b) { return OP(sub_epi16)(a, b); };

    // Rows are halved into the first `half` and the rest, the depth down its middle, and columns into pairs of panels.
    static void multiply(const Slice& s) {
        const Index half = round_up(ceil_div(s.row_count, 2), ROWS), blocks = s.blocks / 2, tiles = half / ROWS;
        const Index left_size = operand_size(half, blocks), right_size = blocks * BLOCK * PANEL, product_size = half * PANEL;
        Word* left = strassen_scratch.words(7 * left_size + right_size + 7 * product_size);
        Word *right = left + 7 * left_size, *products = right + right_size;
        add_rows(s, half, left);

        const Index lines = ceil_div(2 * (PANEL + 1), 3 * tiles);
        for (Index panel = 0; panel < s.panels; panel += 2) {
            const Word *b11 = s.piece(panel) + HEADER, *b12 = s.piece(panel + 1) + HEADER;
            const Word *b21 = b11 + right_size, *b22 = b12 + right_size;
            auto combined = [&](auto operation, const Word* x, const Word* y) {
                for (Index i = 0; i < right_size; i += PANEL)
                    UNROLL for (Index j = i; j < i + PANEL; j += LANES) store(right + j, operation(load(x + j), load(y + j)));
                return right;
            };
            for (Index m = 0; m < 7; m++) {
                const Word* b = m == 0   ? combined(plus, b11, b22)
                                : m == 1 ? b11
                                : m == 2 ? combined(minus, b12, b22)
                                : m == 3 ? combined(minus, b21, b11)
                                : m == 4 ? b22
                                : m == 5 ? combined(plus, b11, b12)
                                         : combined(plus, b21, b22);
                // Three products each fetch one of the next two pieces from memory.
                const char* next = (const char*)s.piece(panel + 2 + m / 3 % 2);
                for (Index t = 0; t < tiles; t++) {
                    const Index fetched = (m % 3 * tiles + t) * lines * blocks;
                    Word* out = products + m * product_size + t * ROWS * PANEL;
                    Unit::run({left + m * left_size + t * blocks * TILE, TILE, b, blocks, next + fetched * 64,
                               m < 6 && fetched < (PANEL + 1) * s.blocks ? lines : 0},
                              [=](Index row, Index column, Words sum) { store(out + row * PANEL + column, sum); });
                }
            }
            add_products(s, half, panel, products);
        }
    }

    // The seven left operands, each as [tile][block][row][BLOCK].
    static void add_rows(const Slice s, Index half, Word* left) {
        const Index blocks = s.blocks / 2, size = operand_size(half, blocks);
        for (Index block = 0; block < blocks; block++)
            for (Index r = 0; r < half; r++)
                UNROLL for (Index j = 0; j < BLOCK; j += LANES) {
                    // Past the last row lie stale words, whose sums could overflow.
                    auto at = [&](Index row, Index b) {
                        return row < s.row_count ? load(s.rows + b * s.row_stride + row * BLOCK + j) : splat_word(0);
                    };
                    const Words a11 = at(r, block), a12 = at(r, blocks + block);
                    const Words a21 = at(half + r, block), a22 = at(half + r, blocks + block);
                    const Words operands[7] = {plus(a11, a22), plus(a21, a22), a11, a22,
                                               plus(a11, a12), minus(a21, a11), minus(a12, a22)};
                    Word* out = left + (r / ROWS * blocks + block) * TILE + r % ROWS * BLOCK + j;
                    UNROLL for (Index m = 0; m < 7; m++) store(out + m * size, operands[m]);
                }
    }

    // The four quarters of the result, scaled and added to the sums.
    static void add_products(const Slice s, Index half, Index panel, const Word* products) {
        const float *scales1 = (const float*)s.piece(panel), *scales2 = (const float*)s.piece(panel + 1);
        auto add = [](Words a, Words b) { return OP(add_epi32)(a, b); };
        auto subtract = [](Words a, Words b) { return OP(sub_epi32)(a, b); };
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
