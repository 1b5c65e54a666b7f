// Preloaded into a process, this counts its calls that change files and makes one of them go wrong.
//
// A fault is "KIND/N", from the variable FAULT or from mkdir("/dev/null/KIND/N"):
//   kill/N  sends SIGKILL in place of call N; a long write is cut in half first
//   full/N  fails call N and all later ones with ENOSPC, if they need space
//   once/N  fails call N alone with EIO
//   count/0 prints the count at each write to standard output, and at the exit
// mkdir("/dev/null/off") ends the fault, and succeeds if call N was reached.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((typeof(&name))dlsym(RTLD_NEXT, #name))
#define CONTROL "/dev/null/"

enum { OFF, KILL, FULL, ONCE, COUNT };
static _Atomic int kind;
static _Atomic long calls, target;
// The descriptor of a RocksDB log that has writes which are not synced yet.
static _Atomic int unsynced_log = -1;

static void arm(const char *fault) {
    const char *names[] = {"off", "kill", "full", "once", "count"};
    calls = 0;
    target = atol(strchr(fault, '/') + 1);
    for (int each = KILL; each <= COUNT; each++)
        if (!strncmp(fault, names[each], strlen(names[each]))) kind = each;
}

static void report(void) {
    if (kind == COUNT) dprintf(2, "calls %ld%s\n", calls, unsynced_log < 0 ? "" : " unsynced");
}

__attribute__((constructor)) static void start(void) {
    if (getenv("FAULT")) arm(getenv("FAULT"));
    atexit(report);
}

// Whether the call with this number is to fail.
static int fails_at(long call, int needs_space) {
    if (kind == KILL && call == target) kill(getpid(), SIGKILL);
    if (kind == FULL && call >= target && needs_space) return errno = ENOSPC;
    if (kind == ONCE && call == target) return errno = EIO;
    return 0;
}

static int fails(int needs_space) { return fails_at(++calls, needs_space); }

static int is_file(int fd) {
    struct stat file;
    return fd > 2 && !fstat(fd, &file) && S_ISREG(file.st_mode);
}

static int is_log(int fd) {
    char link[64], path[4096];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, sizeof path);
    return length > 4 && !memcmp(path + length - 4, ".log", 4);
}

ssize_t write(int fd, const void *bytes, size_t length) {
    if (fd == 1) report();
    if (is_file(fd)) {
        // Numbered first, or another thread could take the fault and leave this half unreported.
        long call = ++calls;
        if (kind != OFF && call == target && length > 200) REAL(write)(fd, bytes, length / 2);
        if (fails_at(call, 1)) return -1;
        if (kind == COUNT && is_log(fd)) unsynced_log = fd;
    }
    return REAL(write)(fd, bytes, length);
}

ssize_t pwrite64(int fd, const void *bytes, size_t length, off64_t at) {
    return fails(1) ? -1 : REAL(pwrite64)(fd, bytes, length, at);
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    if (flags & O_CREAT && fails(access(path, F_OK))) return -1;
    return REAL(open64)(path, flags, mode);
}

int open(const char *path, int flags, ...) __attribute__((alias("open64")));

int mkdir(const char *path, mode_t mode) {
    if (!strcmp(path, CONTROL "off")) {
        kind = OFF;
        errno = EINVAL;
        return calls >= target ? 0 : -1;
    }
    if (!strncmp(path, CONTROL, strlen(CONTROL))) return arm(path + strlen(CONTROL)), 0;
    return access(path, F_OK) && fails(1) ? -1 : REAL(mkdir)(path, mode);
}

int fdatasync(int fd) {
    if (fd == unsynced_log) unsynced_log = -1;
    return fails(0) ? -1 : REAL(fdatasync)(fd);
}

int fsync(int fd) {
    if (fd == unsynced_log) unsynced_log = -1;
    return fails(0) ? -1 : REAL(fsync)(fd);
}

int link(const char *from, const char *to) { return fails(1) ? -1 : REAL(link)(from, to); }
int rename(const char *from, const char *to) { return fails(0) ? -1 : REAL(rename)(from, to); }
int unlink(const char *path) { return fails(0) ? -1 : REAL(unlink)(path); }
