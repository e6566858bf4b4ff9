// Preloaded, it sends its process the signal SIGNAL_AT_RENAME just before a file is renamed.

#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// cltop's children are left alone.
__attribute__((constructor)) static void stay_in_this_process(void) { unsetenv("LD_PRELOAD"); }

int renameat(int old_directory, const char *old_name, int new_directory, const char *new_name) {
    dprintf(STDERR_FILENO, "signalled at the rename to %s\n", new_name);
    raise(atoi(getenv("SIGNAL_AT_RENAME")));
    return renameat2(old_directory, old_name, new_directory, new_name, 0);
}
