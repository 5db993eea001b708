// Preloaded into a process, it moves the wall clock by SHIFT seconds and leaves the others alone.

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int failed = (int)syscall(SYS_clock_gettime, clock, time);
    if (!failed && clock == CLOCK_REALTIME) {
        time->tv_sec += SHIFT;
    }
    return failed;
}
