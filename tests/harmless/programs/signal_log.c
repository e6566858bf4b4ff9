/* Appends a line to the file `log` for each signal: its number, and any value sent with it. It ends
 * with status 7 once the file `go` exists. `leave` has it leave its process group first. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc > 1 && !strcmp(argv[1], "leave")) setpgid(0, 0);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    int log = open("log", O_WRONLY | O_CREAT | O_APPEND, 0600);
    while (access("go", F_OK)) {
        siginfo_t info;
        if (sigtimedwait(&all, &info, &(struct timespec){0, 10000000}) < 0) continue;
        if (info.si_code == SI_QUEUE) dprintf(log, "%d=%d\n", info.si_signo, info.si_value.sival_int);
        else dprintf(log, "%d\n", info.si_signo);
    }
    puts("done");
    return 7;
}
