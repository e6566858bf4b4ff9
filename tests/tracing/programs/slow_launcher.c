// Linked statically, it has no tracer loaded, like any process before its dynamic linker has run.
// It waits for the milliseconds in its first argument, and then becomes the command that follows.

#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    usleep(1000 * atoi(argv[1]));
    return execvp(argv[2], argv + 2);
}
