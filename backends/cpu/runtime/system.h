// All that the runtime asks of the operating system.
//
// There are two forms, Win32 and plain POSIX. Linux adds huge pages and affinity to the second;
// PLAIN_POSIX leaves those out, so that the code which macOS runs can be tested there.
#pragma once

#if defined(__linux__) && !defined(PLAIN_POSIX)
#define _GNU_SOURCE
#define HAS_AFFINITY
#endif

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// As much as Linux gives a thread. macOS would give 512 KiB, and Windows 1 MiB.
enum { STACK_BYTES = 8 << 20 };

#ifdef _WIN32

#undef _WIN32_WINNT
#define _WIN32_WINNT 0x0A00  // Windows 10
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

typedef SRWLOCK Lock;
#define UNLOCKED SRWLOCK_INIT
static inline void lock(Lock *it) { AcquireSRWLockExclusive(it); }
static inline void unlock(Lock *it) { ReleaseSRWLockExclusive(it); }

typedef HANDLE Thread;
typedef DWORD ThreadResult;
static inline bool thread_start(Thread *it, ThreadResult (*run)(void *), void *argument) {
    *it = CreateThread(NULL, STACK_BYTES, run, argument, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return *it != NULL;
}
static inline void thread_join(Thread it) {
    WaitForSingleObject(it, INFINITE);
    CloseHandle(it);
}
static inline void thread_yield(void) { SwitchToThread(); }

typedef HANDLE Event;
static inline bool event_create(Event *it) { return (*it = CreateEventW(NULL, 0, 0, NULL)) != NULL; }
static inline void event_destroy(Event *it) { CloseHandle(*it); }
static inline void event_set(Event *it) { SetEvent(*it); }
static inline void event_wait(Event *it) { WaitForSingleObject(*it, INFINITE); }
static inline void event_wait_at_most(Event *it, int seconds) {
    WaitForSingleObject(*it, 1000 * seconds);
}

static inline int64_t nanoseconds(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    int64_t seconds = ticks.QuadPart / rate.QuadPart, rest = ticks.QuadPart % rate.QuadPart;
    return seconds * 1000000000 + rest * 1000000000 / rate.QuadPart;
}

// A mask covers one group of 64 processors, so it counts only if it has been narrowed.
static inline int64_t usable_cores(void) {
    DWORD_PTR own, all;
    if (GetProcessAffinityMask(GetCurrentProcess(), &own, &all) && own != all)
        return __builtin_popcountll(own);
    return GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

static inline void offer_pages(void *start, size_t length) {}

#else

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

typedef pthread_mutex_t Lock;
#define UNLOCKED PTHREAD_MUTEX_INITIALIZER
static inline void lock(Lock *it) { pthread_mutex_lock(it); }
static inline void unlock(Lock *it) { pthread_mutex_unlock(it); }

typedef pthread_t Thread;
typedef void *ThreadResult;
static inline bool thread_start(Thread *it, ThreadResult (*run)(void *), void *argument) {
    pthread_attr_t options;
    pthread_attr_init(&options);
    pthread_attr_setstacksize(&options, STACK_BYTES);
    int error = pthread_create(it, &options, run, argument);
    pthread_attr_destroy(&options);
    return !error;
}
static inline void thread_join(Thread it) { pthread_join(it, NULL); }
static inline void thread_yield(void) { sched_yield(); }

// It stays set until one wait has ended. macOS has no unnamed semaphores.
typedef struct {
    Lock lock;
    pthread_cond_t changed;
    bool is_set;
} Event;
static inline bool event_create(Event *it) {
    *it = (Event){UNLOCKED, PTHREAD_COND_INITIALIZER, false};
    return true;
}
static inline void event_destroy(Event *it) {
    pthread_cond_destroy(&it->changed);
    pthread_mutex_destroy(&it->lock);
}
static inline void event_set(Event *it) {
    lock(&it->lock);
    it->is_set = true;
    unlock(&it->lock);
    pthread_cond_signal(&it->changed);
}
static inline void event_wait(Event *it) {
    lock(&it->lock);
    while (!it->is_set) pthread_cond_wait(&it->changed, &it->lock);
    it->is_set = false;
    unlock(&it->lock);
}
static inline void event_wait_at_most(Event *it, int seconds) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += seconds;
    lock(&it->lock);
    while (!it->is_set && !pthread_cond_timedwait(&it->changed, &it->lock, &deadline)) {}
    it->is_set = false;
    unlock(&it->lock);
}

static inline int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

// The system may take these pages if it is short of memory, until they are written again.
static inline void offer_pages(void *start, size_t length) { madvise(start, length, MADV_FREE); }

#ifndef HAS_AFFINITY
static inline int64_t usable_cores(void) { return sysconf(_SC_NPROCESSORS_ONLN); }
#endif

#endif

#ifdef HAS_AFFINITY

typedef cpu_set_t Cores[8];  // 8,192, the most that Linux supports

static inline int64_t usable_cores(void) {
    Cores cores;
    return sched_getaffinity(0, sizeof cores, cores) ? 1 : CPU_COUNT_S(sizeof cores, cores);
}
static inline int current_core(void) { return sched_getcpu(); }

// Lets a thread run wherever the calling one may, but for one core.
static inline void thread_avoid_core(Thread it, int core) {
    Cores cores;
    if (sched_getaffinity(0, sizeof cores, cores)) return;
    CPU_CLR_S(core, sizeof cores, cores);
    pthread_setaffinity_np(it, sizeof cores, cores);
}
static inline void use_huge_pages(void *start, size_t length) {
    madvise(start, length, MADV_HUGEPAGE);
}

#else

static inline int current_core(void) { return 0; }
static inline void thread_avoid_core(Thread it, int core) {}
static inline void use_huge_pages(void *start, size_t length) {}

#endif
