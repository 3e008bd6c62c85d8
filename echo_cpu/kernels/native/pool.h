// The threads that the kernels run on. They are made to keep their speed beside other programs.
//
// OpenMP ends each job at a barrier, so one thread that has lost its core to another program stops all the others.
// Here the caller opens a job and works on it too. Workers join it when they can, and the caller waits only for
// those that are inside. A worker steps outside now and then to offer its core, so that a program which wants that
// core gets it while the worker holds no task. Threads that wait spin briefly and then sleep: an idle process costs
// nothing, and the system can move a displaced thread to the core that fell idle.
#pragma once
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <system_error>
#include <thread>

#include "vec.h"

using Clock = std::chrono::steady_clock;
inline long knob(const char* name, long value) { return getenv(name) ? atol(getenv(name)) : value; }

// Lets threads wait until a condition on atomics holds.
class Signal {
    std::mutex mutex;
    std::condition_variable changed;
    std::atomic<int> sleepers{0};

  public:
    template <class Condition>
    void wait(Clock::duration spin, Condition holds) {
        for (const auto end = Clock::now() + spin; Clock::now() < end;)
            for (int i = 0; i < 16; i++, _mm_pause())
                if (holds()) return;
        std::unique_lock lock(mutex);
        sleepers++;
        changed.wait(lock, holds);
        sleepers--;
    }
    void notify() {
        if (!sleepers) return;
        std::lock_guard{mutex};  // a thread that has counted itself is now asleep, or has seen the change
        changed.notify_all();
    }
};

class Pool {
  public:
    // Does tasks until none is left, or until the time is up. It must not throw.
    using Work = void (*)(void* context, Index thread, Clock::time_point until);

    // Returns when all tasks are done. Callers take turns.
    void run(Index threads, Work work, void* context) {
        std::lock_guard turn(caller);
        hire(threads - 1);
        job = {work, context, threads};
        number++;
        opened.notify();
        work(context, 0, Clock::time_point::max());
        number++;
        emptied.wait(WAIT, [&] { return inside == 0; });
    }

  private:
    // Long enough to bridge the Python between two kernels.
    const Clock::duration SPIN = std::chrono::microseconds(knob("SPIN", 200));
    const Clock::duration WAIT = std::chrono::microseconds(knob("WAIT", 200));
    // Well under the time for which a scheduler lets a thread run when another wants its core.
    const Clock::duration SHIFT = std::chrono::microseconds(knob("SHIFT", 500));

    std::mutex caller;
    Index hired = 0;
    struct {
        Work work;
        void* context;
        Index threads;
    } job{};
    Signal opened, emptied;
    alignas(64) std::atomic<Index> number{0};  // odd while a job is open
    alignas(64) std::atomic<Index> inside{0};

    void hire(Index workers) {
        try {
            for (; hired < workers; hired++) std::thread(&Pool::serve, this, hired + 1).detach();
        } catch (const std::system_error&) {  // the system allows no more threads, and fewer do the same work
        }
    }

    void serve(Index thread) {
        bool wanted = true;
        auto until = Clock::now() + SHIFT;
        for (Index finished = 0;;) {
            Index seen;
            opened.wait(wanted ? SPIN : Clock::duration(), [&] { return (seen = number) % 2 && seen != finished; });
            if (Clock::now() >= until) std::this_thread::yield(), until = Clock::now() + SHIFT;
            inside++;
            if (number == seen && (wanted = thread < job.threads)) job.work(job.context, thread, until);
            if (--inside == 0) emptied.notify();
            if (!wanted || Clock::now() < until) finished = seen;
        }
    }
};
