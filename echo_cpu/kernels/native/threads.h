// Work runs on torch's own threads, through torch_parallel_for of its stable C interface.
#pragma once
#include <atomic>
#include <memory>
#include <stdexcept>
#include <vector>

#include "vec.h"

using ParallelFor = std::int32_t (*)(Index begin, Index end, Index grain, void (*)(Index, Index, void*), void*);

struct Threads {
    ParallelFor parallel_for;
    Index count;

    // Runs task(group, i) for each i below `size`, between Unit::enter() and Unit::leave() on each thread.
    // A thread starts in a group of its own, so that what the group shares stays in its cache. It then
    // helps the others, since cores differ in speed and in what else they run.
    template <class Unit, class Task>
    void run(Index groups, Index size, Task task) const {
        struct alignas(64) Counter {
            std::atomic<Index> next{0};
        };
        std::vector<Counter> counters(groups);
        auto work = [&](Index thread) {
            Unit::enter();
            for (Index visited = 0; visited < groups; visited++) {
                const Index group = (thread * groups / count + visited) % groups;
                for (Index i; (i = counters[group].next.fetch_add(1, std::memory_order_relaxed)) < size;) task(group, i);
            }
            Unit::leave();
        };
        auto call = [](Index thread, Index, void* context) { (*static_cast<decltype(work)*>(context))(thread); };
        if (groups * size <= 1 || count == 1)
            work(0);
        else if (parallel_for(0, count, 1, call, &work))
            throw std::runtime_error("a worker failed");
    }

    template <class Unit, class Task>
    void run(Index tasks, Task task) const {
        run<Unit>(1, tasks, [&](Index, Index i) { task(i); });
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

static thread_local Scratch shared_scratch, row_scratch, sum_scratch, strassen_scratch;
