// The threads that the kernels run on. They are made to keep their speed beside other programs.
//
// OpenMP ends each job at a barrier, so one thread that has lost its core to another program stops all the others.
// Here the caller opens a job and works on it too. Workers join it when they can, and the caller waits only for
// those that are inside.
//
// A thread that waits spins for a while and then sleeps, so an idle process costs nothing. On a quiet machine it spins
// long enough to bridge the Python between two kernels, since waking it would cost more. Once any thread has noticed
// that it lost its core, all sleep much sooner: the system can then move a displaced thread to a core that fell idle.
#pragma once
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "vec.h"

// Lets threads wait until a condition on atomics holds.
class Signal {
    using Clock = std::chrono::steady_clock;
    static constexpr std::chrono::microseconds QUIET_SPIN{2000}, CROWDED_SPIN{200};
    // A spinning thread that finds the clock this far on has lost its core. That is remembered for a second.
    static constexpr std::chrono::microseconds DISPLACED{1000}, REMEMBERED{1000000};
    static inline std::atomic<Clock::time_point> crowded_until{};

    std::mutex mutex;
    std::condition_variable changed;
    std::atomic<int> sleepers{0};

  public:
    template <class Condition>
    void wait(Condition holds, bool spin = true) {
        const auto start = Clock::now(), end = start + (start < crowded_until.load() ? CROWDED_SPIN : QUIET_SPIN);
        for (auto now = start; spin && now < end;) {
            if (holds()) return;
            for (int i = 0; i < 4; i++) _mm_pause();
            const auto before = std::exchange(now, Clock::now());
            if (now - before > DISPLACED) crowded_until = now + REMEMBERED;
        }
        std::unique_lock lock(mutex);
        sleepers++;
        changed.wait(lock, holds);
        sleepers--;
    }
    void notify() {
        if (!sleepers) return;
        mutex.lock(), mutex.unlock();  // a thread that has counted itself is now asleep, or has seen the change
        changed.notify_all();
    }
};

class Pool {
  public:
    using Work = void (*)(void* context, Index thread);  // does tasks until none is left, and must not throw

    // Returns when all tasks are done. Callers take turns.
    void run(Index threads, Work work, void* context) {
        std::lock_guard turn(caller);
        hire(threads - 1);
        job = {.work = work, .context = context, .threads = threads};
        number++;
        opened.notify();
        work(context, 0);
        number++;
        emptied.wait([&] { return inside == 0; });
    }

  private:
    std::mutex caller;
    Index hired = 0;
    struct Job {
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
        bool wanted = true;  // not if the count of threads has been lowered
        for (Index seen = 0;;) {
            const Index last = seen;
            opened.wait([&] { return (seen = number) % 2 && seen != last; }, wanted);
            inside++;
            if (number == seen && (wanted = thread < job.threads)) job.work(job.context, thread);
            if (--inside == 0) emptied.notify();
        }
    }
};
