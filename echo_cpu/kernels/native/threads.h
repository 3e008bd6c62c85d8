// Work runs on torch's own threads, through torch_parallel_for of its stable C interface.
#pragma once
#include <atomic>
#include <memory>
#include <stdexcept>

#include "vec.h"

using ParallelFor = std::int32_t (*)(Index begin, Index end, Index grain, void (*)(Index, Index, void*), void*);

struct Threads {
    ParallelFor parallel_for;
    Index count;

    // Runs task(0 .. tasks - 1) between Unit::enter() and Unit::leave() on each thread. Threads take the
    // next task as they come free, since cores differ in speed and in what else they run.
    template <class Unit, class Task>
    void run(Index tasks, Task task) const {
        std::atomic<Index> next{0};
        auto work = [&] {
            Unit::enter();
            for (Index i; (i = next.fetch_add(1, std::memory_order_relaxed)) < tasks;) task(i);
            Unit::leave();
        };
        auto call = [](Index, Index, void* context) { (*static_cast<decltype(work)*>(context))(); };
        if (tasks <= 1 || count == 1)
            work();
        else if (parallel_for(0, count, 1, call, &work))
            throw std::runtime_error("a worker failed");
    }
};

struct NoUnit {
    static void enter() {}
    static void leave() {}
};

// Memory that a thread keeps between calls: fresh pages would cost more than many a product.
class Scratch {
    std::unique_ptr<Word[]> memory;
    Index capacity = 0;

  public:
    Word* words(Index count) {
        if (count > capacity) memory.reset(new Word[count + 16]()), capacity = count;
        return (Word*)((std::uintptr_t(memory.get()) + 63) & ~std::uintptr_t(63));
    }
    float* floats(Index count) { return (float*)words(count); }
};

static thread_local Scratch shared_scratch, row_scratch, sum_scratch;
