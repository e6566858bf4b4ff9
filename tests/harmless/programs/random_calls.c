/* random_calls SEED THREADS STEPS [faults] [turns] [in-order]
 *
 * Each thread makes a seeded sequence of calls, valid and invalid, and logs every status, datum and
 * callback. Its commands form one chain over shared and private queues, so the log does not depend
 * on timing. With `faults`, it also makes calls that could harm a GPU, and lets user events fail. With
 * `turns`, one thread acts at a time, for drivers that are not thread-safe. With `in-order`, no queue is
 * out of order. */
#include "../../tracing/programs/fixture.h"

enum { WORDS = 64, BYTES = WORDS * sizeof(cl_uint), SHARED = 2, QUEUES = 5, MAX_GATED = 6 };

typedef struct {
    cl_command_queue handle;
    int is_in_order;
} Queue;

typedef struct {
    pthread_t thread;
    unsigned seed;
    FILE *log;
    char *text;
    size_t length;
    Queue queues[QUEUES];
    /* The latest command's queue, and its event if it has one. */
    Queue *on;
    cl_event latest;
    /* While it is set, nothing may block. */
    cl_event gate;
    cl_kernel stir, unset;
    cl_mem buffers[2];
    cl_uint source[WORDS], copies[MAX_GATED][WORDS];
    _Atomic int callbacks, callback_statuses, destructions;
    int expected_callbacks, expected_destructions;
} Actor;

static Queue shared[SHARED];
static int steps, has_faults, takes_turns, stays_in_order, keeps_events;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

#define LOG(call) ({ cl_int logged = call; fprintf(it->log, "%d %.28s: %d\n", __LINE__, #call, logged); logged; })
#define PICK(count) (rand_r(&it->seed) % (count))
/* The last three arguments of a command, from a `Link`. */
#define LINK(link) !!link.after, link.after ? &link.after : NULL, link.wants_event ? &link.event : NULL

typedef struct {
    cl_event after, event;
    int wants_event;
} Link;

static Queue create_queue(cl_command_queue_properties properties) {
    if (stays_in_order) properties &= ~CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    cl_command_queue made = clCreateCommandQueue(context, device, properties, NULL);
    if (!made) return create_queue(0);
    return (Queue){made, !(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)};
}

static void log_data(Actor *it, const cl_uint *words) {
    cl_uint sum = 0;
    for (int i = 0; i < WORDS; i++) sum = sum * 33 + words[i];
    fprintf(it->log, "data %08x\n", sum);
}

static void need_event(Actor *it) {
    if (!it->latest) LOG(clEnqueueMarkerWithWaitList(it->on->handle, 0, NULL, &it->latest));
}

/* Mostly, only the queue's own order keeps a command after the one before. */
static Link begin(Actor *it) {
    Queue *next = !it->gate && PICK(8) == 0 ? &it->queues[PICK(QUEUES)] : it->on;
    Link link = {.wants_event = keeps_events || !next->is_in_order || PICK(3) == 0};
    if (next != it->on || !next->is_in_order || PICK(10) == 0) need_event(it), link.after = it->latest;
    if (next != it->on) LOG(clFlush(it->on->handle));
    it->on = next;
    return link;
}

static void end(Actor *it, Link *link) {
    if (it->latest && !keeps_events) LOG(clReleaseEvent(it->latest));
    it->latest = link->event;
}

static void query_event(Actor *it, cl_event event, int has_finished) {
    cl_command_queue owner = NULL;
    cl_uint type = 0;
    cl_int state = 9;
    cl_ulong time;
    LOG(clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof owner, &owner, NULL));
    LOG(clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
    LOG(clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, 1, &time, NULL));
    if (has_finished) {
        LOG(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
        LOG(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_QUEUED + PICK(4), sizeof time, &time, NULL));
        LOG(clGetEventProfilingInfo(event, 0, sizeof time, &time, NULL));
        LOG(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 1, &time, NULL));
    }
    fprintf(it->log, "own queue %d, type %x, state %d\n", owner == it->on->handle, type, state);
}

static void query_queue(Actor *it) {
    cl_ulong answer[8] = {0};
    size_t size = 0;
    cl_uint name = PICK(2) ? CL_QUEUE_PROPERTIES : CL_QUEUE_PROPERTIES_ARRAY;
    if (LOG(clGetCommandQueueInfo(it->on->handle, name, sizeof answer, answer, &size)) == CL_SUCCESS)
        fprintf(it->log, "%zu bytes: %lx %lx\n", size, answer[0], answer[1]);
}

/* A command that does not block. A read goes to `copy`, if there is one. */
static void command(Actor *it, Link link, cl_uint *copy) {
    cl_command_queue on = it->on->handle;
    int which = PICK(2);
    cl_mem one = it->buffers[which], other = it->buffers[!which];
    cl_uint value = PICK(3);
    size_t offset = PICK(WORDS / 2) * sizeof value, bytes = (1 + PICK(WORDS / 2)) * sizeof value;
    switch (PICK(12)) {
    case 0: LOG(clEnqueueWriteBuffer(on, one, CL_FALSE, offset, bytes, it->source, LINK(link))); break;
    case 1: LOG(clEnqueueCopyBuffer(on, one, other, offset, 0, bytes, LINK(link))); break;
    case 2: LOG(clEnqueueMarkerWithWaitList(on, LINK(link))); break;
    case 3: LOG(clEnqueueBarrierWithWaitList(on, LINK(link))); break;
    case 4: LOG(clEnqueueFillBuffer(on, one, &value, sizeof value, offset, sizeof value, LINK(link))); break;
    case 5:
        if (copy) {
            LOG(clEnqueueReadBuffer(on, one, CL_FALSE, 0, BYTES, copy, LINK(link)));
            break;
        }
    default:
        LOG(clSetKernelArg(it->stir, 0, sizeof one, &one));
        LOG(clSetKernelArg(it->stir, 1, sizeof value, &value));
        LOG(clEnqueueNDRangeKernel(on, it->stir, 1, NULL, &(size_t){WORDS}, &(size_t){8}, LINK(link)));
    }
    end(it, &link);
}

static void wait_for_all(Actor *it) {
    if (it->latest && PICK(2)) LOG(clWaitForEvents(1, &it->latest));
    else LOG(clFinish(it->on->handle));
    if (it->latest) query_event(it, it->latest, 1);
}

static void transfer_and_block(Actor *it) {
    Link link = begin(it);
    cl_uint words[WORDS];
    cl_mem one = it->buffers[PICK(2)];
    if (PICK(3)) {
        LOG(clEnqueueReadBuffer(it->on->handle, one, CL_TRUE, 0, BYTES, words, LINK(link)));
    } else {
        memcpy(words, it->source, BYTES);
        LOG(clEnqueueWriteBuffer(it->on->handle, one, CL_TRUE, 0, BYTES / 4, words, LINK(link)));
    }
    log_data(it, words);
    memset(words, 0, BYTES);
    end(it, &link);
}

static void map(Actor *it) {
    Link link = begin(it);
    cl_mem one = it->buffers[PICK(2)];
    cl_int status, blocks = PICK(2);
    cl_uint *words = clEnqueueMapBuffer(it->on->handle, one, blocks, CL_MAP_READ | CL_MAP_WRITE, 0, BYTES, LINK(link), &status);
    end(it, &link);
    if (LOG(status) != CL_SUCCESS) return;
    if (!blocks) wait_for_all(it);
    log_data(it, words);
    words[PICK(WORDS)]++;
    link = begin(it);
    LOG(clEnqueueUnmapMemObject(it->on->handle, one, words, LINK(link)));
    end(it, &link);
}

static void CL_CALLBACK count_callback(cl_event event, cl_int status, void *actor) {
    ((Actor *)actor)->callback_statuses += status;
    ((Actor *)actor)->callbacks++;
}

static void CL_CALLBACK count_destruction(cl_mem memory, void *actor) { ((Actor *)actor)->destructions++; }

/* Commands behind a user event, which then gets `outcome`. */
static void gated(Actor *it, cl_int outcome) {
    int count = 1 + PICK(MAX_GATED);
    need_event(it);
    it->gate = MAKE(clCreateUserEvent(context, &status));
    cl_event before[] = {it->latest, it->gate};
    Link link = {0};
    LOG(clEnqueueCopyBuffer(it->on->handle, it->buffers[0], it->buffers[1], 0, 4, 4, 2, before, &link.event));
    end(it, &link);
    for (int i = 0; i < count; i++) {
        command(it, begin(it), it->copies[i]);
        if (!it->latest) continue;
        query_event(it, it->latest, 0);
        if (outcome == CL_COMPLETE)
            it->expected_callbacks += !LOG(clSetEventCallback(it->latest, CL_COMPLETE, count_callback, it));
    }
    LOG(clSetUserEventStatus(it->gate, outcome));
    wait_for_all(it);
    LOG(clReleaseEvent(it->gate));
    it->gate = NULL;
    for (int i = 0; i < count; i++) log_data(it, it->copies[i]);
}

static void invalid_call(Actor *it) {
    cl_command_queue on = it->on->handle;
    cl_mem one = it->buffers[0];
    cl_event event = NULL, none = NULL;
    cl_uint words[WORDS];
    cl_int status = 1;
    size_t size = WORDS;
    switch (PICK(has_faults ? 18 : 14)) {
    case 0: LOG(clEnqueueNDRangeKernel(on, it->unset, 1, NULL, &size, &(size_t){7}, 0, NULL, &event)); break;
    case 1: LOG(clRetainEvent(NULL)); break;
    case 2: LOG(clEnqueueNDRangeKernel(on, it->unset, 0, NULL, NULL, NULL, 0, NULL, NULL)); break;
    case 3: LOG(clEnqueueNDRangeKernel(NULL, it->stir, 1, NULL, &size, NULL, 0, NULL, NULL)); break;
    case 4: LOG(clEnqueueCopyBuffer(on, one, NULL, 0, 0, 4, 0, NULL, &event)); break;
    case 5: LOG(clEnqueueReadBuffer(on, one, CL_TRUE, 0, BYTES, NULL, 0, NULL, &event)); break;
    case 6: LOG(clEnqueueWriteBuffer(on, NULL, CL_FALSE, 0, BYTES, words, 0, NULL, NULL)); break;
    case 7: LOG(clSetKernelArg(it->stir, 9, sizeof one, &one)); break;
    case 8: LOG(clSetKernelArg(it->stir, 0, 1, &one)); break;
    case 9: LOG(!clCreateBuffer(context, 0, 0, NULL, &status)), LOG(status); break;
    case 10: LOG(!clCreateCommandQueue(context, NULL, 0, &status)), LOG(status); break;
    case 11: LOG(clWaitForEvents(0, NULL)), LOG(clWaitForEvents(1, &none)); break;
    case 12: LOG(clGetCommandQueueInfo(on, CL_QUEUE_PROPERTIES, 1, words, NULL)); break;
    case 13: LOG(!clCreateKernel(program, "absent", &status)), LOG(status); break;
    case 14: LOG(clEnqueueReadBuffer(on, one, CL_TRUE, BYTES, BYTES, words, 0, NULL, &event)); break;
    case 15: LOG(!clEnqueueMapBuffer(on, one, CL_TRUE, CL_MAP_READ, BYTES, BYTES, 0, NULL, &event, &status)), LOG(status); break;
    /* NVIDIA's driver carries out the first of these, and may fail a later call for the second. */
    case 16: LOG(clEnqueueFillBuffer(on, one, &size, 4, 1, 4, 0, NULL, &event)); break;
    case 17: LOG(clEnqueueNDRangeKernel(on, it->unset, 1, NULL, &size, NULL, 0, NULL, &event)); break;
    }
    LOG(event != NULL);
}

static cl_mem create_buffer(Actor *it) {
    cl_mem made = MAKE(clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, it->source, &status));
    it->expected_destructions += !LOG(clSetMemObjectDestructorCallback(made, count_destruction, it));
    return made;
}

/* Releases a buffer or a private queue that may still have commands. */
static void replace_object(Actor *it) {
    if (PICK(2)) {
        cl_mem *one = &it->buffers[PICK(2)];
        LOG(clReleaseMemObject(*one));
        *one = create_buffer(it);
    } else if (it->on >= &it->queues[SHARED]) {
        wait_for_all(it);
        end(it, &(Link){0});
        LOG(clReleaseCommandQueue(it->on->handle));
        *it->on = create_queue(PICK(4));
    }
}

static void prepare(Actor *it) {
    it->log = open_memstream(&it->text, &it->length);
    for (int i = 0; i < WORDS; i++) it->source[i] = rand_r(&it->seed);
    for (int i = 0; i < QUEUES; i++) it->queues[i] = i < SHARED ? shared[i] : create_queue(i - SHARED);
    for (int i = 0; i < 2; i++) it->buffers[i] = create_buffer(it);
    it->stir = MAKE(clCreateKernel(program, "stir", &status));
    it->unset = MAKE(clCreateKernel(program, "stir", &status));
    it->on = it->queues;
}

static void step(Actor *it) {
    switch (PICK(24)) {
    case 0: case 1: transfer_and_block(it); break;
    case 2: map(it); break;
    case 3: wait_for_all(it); break;
    case 4: gated(it, CL_COMPLETE); break;
    case 5: case 6: invalid_call(it); break;
    case 7: query_queue(it); break;
    case 8: replace_object(it); break;
    case 9: LOG(clFlush(it->on->handle)); break;
    default: command(it, begin(it), NULL);
    }
}

static void finish(Actor *it) {
    transfer_and_block(it);
    wait_for_all(it);
    end(it, &(Link){0});
    for (int i = 0; i < QUEUES; i++) LOG(clFinish(it->queues[i].handle));
}

static void in_turn(void (*work)(Actor *), Actor *it) {
    if (!takes_turns) return work(it);
    pthread_mutex_lock(&turn);
    work(it);
    /* rusticl runs each queue in a thread of its own. */
    clFinish(it->on->handle);
    pthread_mutex_unlock(&turn);
    sched_yield();
}

static void *act(void *actor) {
    Actor *it = actor;
    in_turn(prepare, it);
    for (int i = 0; i < steps; i++) in_turn(step, it);
    in_turn(finish, it);
    while (it->callbacks < it->expected_callbacks) usleep(1000);
    fprintf(it->log, "%d callbacks, statuses %d\n", it->callbacks, it->callback_statuses);
    return NULL;
}

/* Last and alone, since a failure may spoil the context. */
static void fail(Actor *it) {
    /* PoCL 3.1 crashes when a command fails whose event nobody holds. */
    keeps_events = 1;
    it->queues[SHARED] = create_queue(0);
    it->on = &it->queues[SHARED];
    need_event(it);
    LOG(clFinish(it->on->handle));
    gated(it, -1000);
    end(it, &(Link){0});
}

int main(int argc, char **argv) {
    /* The result shows the order of all launches. */
    SOURCE = "kernel void count(global uint *out, uint unused) {}"
             "kernel void stir(global uint *words, uint value) { words[get_global_id(0)] = words[get_global_id(0)] * 31 + value; }";
    int threads = atoi(argv[2]);
    steps = atoi(argv[3]);
    for (int i = 4; i < argc; i++) {
        has_faults |= !strcmp(argv[i], "faults");
        takes_turns |= !strcmp(argv[i], "turns");
        stays_in_order |= !strcmp(argv[i], "in-order");
    }
    set_up();
    for (int i = 0; i < SHARED; i++) shared[i] = create_queue(i);
    Actor *actors = calloc(threads, sizeof *actors);
    for (Actor *it = actors; it < actors + threads; it++) {
        it->seed = atoi(argv[1]) * 1000 + (it - actors);
        CHECK(pthread_create(&it->thread, NULL, act, it));
    }
    for (Actor *it = actors; it < actors + threads; it++) CHECK(pthread_join(it->thread, NULL));
    for (Actor *it = actors; it < actors + threads; it++) {
        /* Mesa keeps a buffer for as long as it is a kernel's argument. */
        LOG(clReleaseKernel(it->stir));
        it->stir = MAKE(clCreateKernel(program, "stir", &status));
        while (it->destructions < it->expected_destructions - 2) usleep(1000);
        fprintf(it->log, "%d buffers destroyed\n", it->destructions);
    }
    for (Actor *it = actors; it < actors + threads; it++) {
        if (has_faults) fail(it);
        fclose(it->log);
        printf("thread %td\n%s", it - actors, it->text);
    }
}
