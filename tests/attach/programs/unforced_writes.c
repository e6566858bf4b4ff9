/* Preloaded into cltop, it makes a write to /proc/PID/mem heed the page's protection. So does a
 * kernel with proc_mem.force_override=never, and one with =ptrace unless PID is itself a tracee. */
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t at) {
    char link[64], path[256] = "";
    int pid;
    sprintf(link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) < 0 || sscanf(path, "/proc/%d/", &pid) != 1)
        return syscall(SYS_pwrite64, file, bytes, count, at);
    return process_vm_writev(pid, &(struct iovec){(void *)bytes, count}, 1, &(struct iovec){(void *)at, count}, 1, 0);
}
