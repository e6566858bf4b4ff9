/* Ways to end, and to start other processes. */
#include "fixture.h"

static void say_signal(int signal) {
    dprintf(1, "got signal %d\n", signal);
}

int main(int argc, char **argv) {
    set_up();
    SCENARIO("unbuilt") {
        cl_program unbuilt = MAKE(clCreateProgramWithSource(context, 1, &SOURCE, NULL, &status));
        clCreateKernelsInProgram(unbuilt, 0, NULL, &(cl_uint){0});
    }
    launch(10);

    char again[4096];
    snprintf(again, sizeof again, "%s return", argv[0]);
    SCENARIO("raise") raise(NUMBER);
    SCENARIO("crash") *(volatile int *)NULL = 0;
    SCENARIO("abort") abort();
    SCENARIO("_exit") _exit(NUMBER);
    SCENARIO("exec") execl(argv[0], argv[0], "return", NULL);
    SCENARIO("system") CHECK(system(again));
    SCENARIO("fork") {
        if (fork() == 0) exit(7);
        wait(NULL);
        launch(5);
    }
    SCENARIO("handle") signal(NUMBER, say_signal);
    SCENARIO("handle") wait_for_file("go");
    SCENARIO("wait") {
        wait_for_file("go");
        launch(NUMBER);
        for (long i = 0; i < 2 * NUMBER; i++) CHECK(clReleaseMemObject(buffer(16)));
        print_count();
        CHECK(system("echo a child has run"));
    }
    SCENARIO("destructor") {
        atexit(tear_down);
        return 0;
    }
    tear_down();
    SCENARIO("return") return NUMBER;
}
