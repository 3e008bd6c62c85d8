// Shares the tasks of one operation among the pool's threads.
//
// No result depends on which thread does a task, or on how many there are.
#pragma once
#include <algorithm>
#include <new>

#include "pool.h"
#include "scratch.h"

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
        Counter* counters = counter_scratch.room<Counter>(tasks.lanes);
        if (!counters) return;
        for (Index lane = 0; lane < tasks.lanes; lane++) new (counters + lane) Counter;
        alignas(64) std::atomic<Index> left{tasks.lanes * tasks.length};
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
            for (Index visited = 0; visited < tasks.lanes; visited++) {
                const Index lane = (thread * tasks.lanes / count + visited) % tasks.lanes;
                for (Span span; (span = take(lane)).count;) task(lane, span);
            }
            Unit::leave();
        };
        auto call = [](void* context, Index thread) { (*static_cast<decltype(work)*>(context))(thread); };
        if (left <= 1 || count == 1)
            work(0);
        else
            pool.run(count, call, &work);
    }
};
