// An OpenCL driver for tests that only lists and describes devices, and misbehaves on request.
//
// A copy called X reads X.script when it is loaded, and appends each call to X.log. Script lines:
//     answer PLATFORM DEVICE QUERY HEX   DEVICE is -1 for the platform's own answers
//     fault CALL QUERY KIND AMOUNT       QUERY is 0 for any
// The kinds: crash, hang, exit (AMOUNT is the status), overrun (by AMOUNT bytes), print (AMOUNT
// lines), spawn (a helper process), conflict (crash if another copy is loaded).

#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_PLATFORMS = 4, MAX_DEVICES = 16, MAX_LINES = 1024, PLATFORM_ITSELF = -1 };

static cl_icd_dispatch table;

static struct object {
    cl_icd_dispatch *dispatch;
    int platform, device;
} platforms[MAX_PLATFORMS], devices[MAX_PLATFORMS][MAX_DEVICES];
static cl_uint platform_count, device_counts[MAX_PLATFORMS];

static struct answer {
    int platform, device;
    cl_uint query;
    size_t size;
    unsigned char *bytes;
} answers[MAX_LINES];

static struct fault {
    char call[64], kind[16];
    cl_uint query;
    int amount;
} faults[MAX_LINES];

static int answer_count, fault_count, log_file, is_second_copy;

static void crash(void) {
    signal(SIGSEGV, SIG_DFL);
    raise(SIGSEGV);
}

// Logs the call and injects its faults. Returns how far its answer is to overrun.
static size_t enter(const char *call, cl_uint query) {
    dprintf(log_file, "%d %s %u\n", getpid(), call, query);
    size_t overrun = 0;
    for (struct fault *fault = faults; fault < faults + fault_count; fault++) {
        if (strcmp(fault->call, call) || (fault->query && fault->query != query)) continue;
#define IS(name) !strcmp(fault->kind, name)
        if (IS("crash") || (IS("conflict") && is_second_copy)) crash();
        if (IS("exit")) _exit(fault->amount);
        if (IS("overrun")) overrun = fault->amount;
        for (int line = 0; IS("print") && line < fault->amount; line++)
            dprintf(1 + line % 2, "\033[2Jdriver chatter %d\n", line);
        if (IS("spawn") && fork() == 0) {
            dprintf(log_file, "%d helper 0\n", getpid());
            sleep(300);
            _exit(0);
        }
        while (IS("hang")) pause();
    }
    return overrun;
}

static cl_int describe(const char *call, const struct object *object, cl_uint query, size_t room,
                       void *value, size_t *size) {
    size_t overrun = enter(call, query);
    // The last line wins, so that a script can override its defaults.
    for (int index = answer_count - 1; index >= 0; index--) {
        const struct answer *answer = &answers[index];
        if (answer->platform != object->platform || answer->device != object->device) continue;
        if (answer->query != query) continue;
        if (size) *size = answer->size;
        if (!value) return CL_SUCCESS;
        if (room < answer->size) return CL_INVALID_VALUE;
        memset(mempcpy(value, answer->bytes, answer->size), '!', overrun);
        return CL_SUCCESS;
    }
    return CL_INVALID_VALUE;
}

static cl_int list(struct object *objects, cl_uint count, cl_uint room, void **handles,
                   cl_uint *reported) {
    for (cl_uint index = 0; handles && index < count && index < room; index++)
        handles[index] = &objects[index];
    if (reported) *reported = count;
    return CL_SUCCESS;
}

static cl_int list_platforms(cl_uint room, cl_platform_id *handles, cl_uint *reported) {
    enter("clGetPlatformIDs", 0);
    list(platforms, platform_count, room, (void **)handles, reported);
    return platform_count ? CL_SUCCESS : CL_PLATFORM_NOT_FOUND_KHR;
}

static cl_int list_devices(cl_platform_id platform, cl_device_type type, cl_uint room,
                           cl_device_id *handles, cl_uint *reported) {
    enter("clGetDeviceIDs", 0);
    int index = ((struct object *)platform)->platform;
    // Like some real drivers, it leaves the count unwritten.
    if (!device_counts[index]) return CL_DEVICE_NOT_FOUND;
    return list(devices[index], device_counts[index], room, (void **)handles, reported);
}

static cl_int platform_info(cl_platform_id platform, cl_platform_info query, size_t room,
                            void *value, size_t *size) {
    return describe("clGetPlatformInfo", (struct object *)platform, query, room, value, size);
}

static cl_int device_info(cl_device_id device, cl_device_info query, size_t room, void *value,
                          size_t *size) {
    return describe("clGetDeviceInfo", (struct object *)device, query, room, value, size);
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *chosen,
                                 void (*notify)(const char *, const void *, size_t, void *),
                                 void *data, cl_int *status) {
    const struct object *device = (const struct object *)chosen[0];
    dprintf(log_file, "%d opened %d:%d\n", getpid(), device->platform, device->device);
    enter("clCreateContext", 0);
    if (status) *status = CL_DEVICE_NOT_AVAILABLE;
    return NULL;
}

static cl_int count_reference(cl_device_id device) {
    return CL_SUCCESS;
}

static void add_answer(struct answer answer, const char *hex) {
    answer.size = strcspn(hex, "\n") / 2;
    answer.bytes = malloc(answer.size + 1);
    for (size_t at = 0; at < answer.size; at++) sscanf(hex + 2 * at, "%2hhx", &answer.bytes[at]);
    answers[answer_count++] = answer;

    struct object object = {&table, answer.platform, answer.device};
    int is_platform = answer.device == PLATFORM_ITSELF;
    cl_uint index = is_platform ? answer.platform : answer.device;
    cl_uint *count = is_platform ? &platform_count : &device_counts[answer.platform];
    (is_platform ? platforms : devices[answer.platform])[index] = object;
    if (*count <= index) *count = index + 1;
}

__attribute__((constructor)) static void read_script(void) {
    Dl_info self;
    char path[PATH_MAX], *line = NULL;
    size_t capacity = 0;
    dladdr(&table, &self);
    snprintf(path, sizeof path, "%s.log", self.dli_fname);
    log_file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    snprintf(path, sizeof path, "%s.script", self.dli_fname);
    FILE *script = fopen(path, "r");
    while (getline(&line, &capacity, script) > 0) {
        struct answer new;
        struct fault *fault = &faults[fault_count];
        int at;
        if (sscanf(line, "answer %d %d %u %n", &new.platform, &new.device, &new.query, &at) == 3)
            add_answer(new, line + at);
        else if (sscanf(line, "fault %63s %u %15s %d", fault->call, &fault->query, fault->kind,
                        &fault->amount) == 4)
            fault_count++;
        else
            abort();
    }
    fclose(script);
    free(line);

    is_second_copy = getenv("MISBEHAVING_IS_LOADED") != NULL;
    setenv("MISBEHAVING_IS_LOADED", "1", 1);
    table.clGetPlatformInfo = platform_info;
    table.clGetDeviceIDs = list_devices;
    table.clGetDeviceInfo = device_info;
    table.clCreateContext = create_context;
    table.clRetainDevice = table.clReleaseDevice = count_reference;
}

void *clGetExtensionFunctionAddress(const char *name) {
    if (!strcmp(name, "clIcdGetPlatformIDsKHR")) return list_platforms;
    return strcmp(name, "clGetPlatformInfo") ? NULL : platform_info;
}
