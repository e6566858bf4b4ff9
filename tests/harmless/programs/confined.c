/* Uses OpenCL under a seccomp filter that kills the process. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "../../tracing/programs/fixture.h"

static void confine(const int *calls, size_t count, unsigned if_listed, unsigned otherwise) {
    struct sock_filter code[64], *next = code;
    *next++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    for (size_t at = 0; at < count; at++)
        *next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[at], count - at, 0);
    *next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, otherwise);
    *next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, if_listed);
    struct sock_fprog filter = {next - code, code};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter));
}

static void allocate(void) { CHECK(clReleaseMemObject(buffer(64))); }

static void *work(void *unused) {
    for (int round = 0; round < 200; round++) {
        allocate();
        launch(5);
    }
    if (clCreateBuffer(context, 0, 0, NULL, NULL)) _exit(1);
    return NULL;
}

int main(int argc, char **argv) {
    /* Once it is set up, it allows what threads and memory need, and its own output. */
    SCENARIO("late") {
        static const int allowed[] = {
            SYS_futex, SYS_mmap, SYS_munmap, SYS_mprotect, SYS_madvise, SYS_mremap, SYS_brk, SYS_clone, SYS_clone3,
            SYS_rseq, SYS_set_robust_list, SYS_rt_sigprocmask, SYS_clock_gettime, SYS_write, SYS_exit, SYS_exit_group};
        set_up();
        launch(1);
        confine(allowed, sizeof allowed / sizeof *allowed, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
        pthread_t threads[4];
        for (int at = 0; at < 4; at++) pthread_create(&threads[at], NULL, work, NULL);
        for (int at = 0; at < 4; at++) pthread_join(threads[at], NULL);
        static char stack[1 << 16];
        static ucontext_t caller, coroutine;
        getcontext(&coroutine);
        coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
        coroutine.uc_link = &caller;
        makecontext(&coroutine, allocate, 0);
        swapcontext(&caller, &coroutine);
        print_count();
        _exit(0);
    }
    /* Before its first call, it forbids what a driver does without. */
    SCENARIO("early") {
        static const int forbidden[] = {
            SYS_memfd_create, SYS_ftruncate, SYS_socket, SYS_connect, SYS_sendmsg, SYS_prctl, SYS_process_vm_readv,
            SYS_gettid, SYS_statx, SYS_nanosleep, SYS_clock_nanosleep, SYS_sched_yield, SYS_kill, SYS_getppid};
        confine(forbidden, sizeof forbidden / sizeof *forbidden, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
        context = MAKE(clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, NULL, NULL, &status));
        for (long count = 0; count < NUMBER; count++) allocate();
        CHECK(clReleaseContext(context));
    }
}
