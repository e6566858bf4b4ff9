/* Stops its threads with a signal again and again, as a garbage collector does. Each must answer,
 * though a stopped one may hold a lock of malloc's, and must be on its own stack. */
#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "../../tracing/programs/fixture.h"

enum { THREADS = 3, ROUNDS = 150, STACK_BYTES = 1 << 20 };

static _Alignas(4096) char stacks[THREADS][STACK_BYTES];
static sem_t stopped, resumed;
static atomic_bool is_over, may_resume;

static void stop(int signal) {
    int saved = errno;
    char *here = __builtin_frame_address(0);
    if (here < stacks[0] || here >= stacks[THREADS]) _exit(3);
    sem_post(&stopped);
    while (!may_resume) usleep(50);
    sem_post(&resumed);
    errno = saved;
}

static void *churn(void *unused) {
    while (!is_over) {
        void *volatile block = malloc(5000);
        free(block);
    }
    return NULL;
}

/* Each route gives a stack that the tracer has not seen. */
static void allocate_by(unsigned route) {
    if (route <= 1) CHECK(clReleaseMemObject(buffer(64)));
    else if (route & 1) allocate_by(route >> 1);
    else allocate_by(route / 2);
}

static void *allocate(void *first) {
    for (unsigned route = (size_t)first; !is_over; route++) allocate_by(route);
    return NULL;
}

static void wait_for_all(sem_t *answers) {
    struct timespec deadline = {time(NULL) + 60};
    for (int at = 0; at < THREADS; at++)
        if (sem_timedwait(answers, &deadline)) _exit(4);
}

int main(void) {
    set_up();
    sem_init(&stopped, 0, 0);
    sem_init(&resumed, 0, 0);
    signal(SIGPWR, stop);
    pthread_t threads[THREADS];
    for (size_t at = 0; at < THREADS; at++) {
        pthread_attr_t own_stack;
        pthread_attr_init(&own_stack);
        pthread_attr_setstack(&own_stack, stacks[at], STACK_BYTES);
        pthread_create(&threads[at], &own_stack, at ? allocate : churn, (void *)(at << 20));
    }
    for (int round = 0; round < ROUNDS; round++) {
        usleep(200);
        may_resume = 0;
        for (int at = 0; at < THREADS; at++) pthread_kill(threads[at], SIGPWR);
        wait_for_all(&stopped);
        may_resume = 1;
        wait_for_all(&resumed);
    }
    is_over = 1;
    for (int at = 0; at < THREADS; at++) pthread_join(threads[at], NULL);
    puts("collected");
}
