// Shares the tasks of one operation among the pool's threads, and keeps each thread's working memory.
//
// No result depends on which thread does a task, or on how many there are.
#pragma once
#include <algorithm>
#include <memory>
#include <new>
#include <vector>

#include "pool.h"

struct Span {
    Index start, count;
};

// A grid of tasks: `lanes` of `length` each. The tasks of a lane share their input.
struct Tasks {
    Index lanes = 1, length;
    Index most = 1;  // how many neighbours a thread may take at once
};

struct NoUnit {
    static void enter() {}
    static void leave() {}
};

struct Threads {
    Pool& pool;
    Index count;

    // Calls task(lane, span) until the spans cover each lane, between Unit::enter() and Unit::leave().
    //
    // A thread starts in a lane of its own, so that the lane's input stays in its cache, and then helps the others.
    // Spans shorten towards the end, so that fast and slow cores finish together.
    template <class Unit = NoUnit, class Task>
    void run(const Tasks tasks, Task task) const {
        struct alignas(64) Counter {
            std::atomic<Index> next{0};
        };
        std::vector<Counter> counters(tasks.lanes);
        alignas(64) std::atomic<Index> left{tasks.lanes * tasks.length};
        std::atomic<bool> failed{false};
        auto take = [&](Index lane) {
            if (counters[lane].next >= tasks.length) return Span{};
            const Index size = std::clamp<Index>(count == 1 ? tasks.most : left / (2 * count), 1, tasks.most);
            const Index start = std::min(counters[lane].next.fetch_add(size), tasks.length);
            const Span span{start, std::min(size, tasks.length - start)};
            if (tasks.most > 1) left -= span.count;
            return span;
        };
        auto work = [&](Index thread) {
            Unit::enter();
            try {
                for (Index visited = 0; visited < tasks.lanes; visited++) {
                    const Index lane = (thread * tasks.lanes / count + visited) % tasks.lanes;
                    for (Span span; (span = take(lane)).count;) task(lane, span);
                }
            } catch (const std::bad_alloc&) {
                failed = true;
            }
            Unit::leave();
        };
        auto call = [](void* context, Index thread) { (*static_cast<decltype(work)*>(context))(thread); };
        if (left <= 1 || count == 1)
            work(0);
        else
            pool.run(count, call, &work);
        if (failed) throw std::bad_alloc();
    }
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
