/* An OpenCL driver (ICD) that misbehaves on request. It lists a platform and devices and answers
 * queries. It cannot compute: clCreateContext fails, unless it is told to crash or hang there.
 *
 * Build:    compile::library("drivers/misbehaving.c", "libmisbehaving.so", &[])
 * Switches: words parted by white space, in the variable MISBEHAVE or, so that copies of the library
 *           can differ, in a file named as the library plus ".switches".
 *
 *   crash=WHERE  hang=WHERE  abort=WHERE  exit=WHERE
 *                  WHERE is load, a call (clGetPlatformIDs, clGetDeviceIDs, clGetDeviceInfo,
 *                  clCreateContext), or a query's code such as 0x1002. WHERE@N is for device N alone.
 *   conflict       abort in clGetPlatformIDs if another copy with this switch was asked first
 *   platforms=0    offer no platform
 *   devices=N      0 to 16 GPUs, 1 by default, each called "Test GPU"
 *   platform=TEXT  name=TEXT  driver=TEXT    names and the driver's version; + stands for a space
 *   numbered       add each device's number to its name
 *   name=padded  name=nul  name=utf8  name=escape  name=long    hostile names
 *   memory=BYTES   global memory and the largest allocation, 8 GiB by default
 *   version=1.1    or 1.2: claim that version, and crash on any newer query
 *   pci=each  pci=same    give each device its own PCI address, or all the same one
 *   overrun=N      write N bytes past the end of the device's name
 *   overrun_ids=N  write N bytes past the end of the list of devices
 *   unavailable    CL_DEVICE_AVAILABLE is false
 *   chatter        print escape codes and more than a pipe holds, on every stream and the terminal
 *   log=FILE       append "PID CALL" for each call
 */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_DEVICES = 16, MAX_SWITCHES = 32, NO_DEVICE = -1 };

struct _cl_platform_id { const cl_icd_dispatch *dispatch; };
struct _cl_device_id { const cl_icd_dispatch *dispatch; };

static cl_icd_dispatch dispatch;
static struct _cl_platform_id the_platform = {&dispatch};
static struct _cl_device_id the_devices[MAX_DEVICES];
static char *switches[MAX_SWITCHES + 1];

/* What follows "key=", or "" for a bare key. */
static const char *setting(const char *key, const char *otherwise) {
    size_t length = strlen(key);
    for (char **word = switches; *word; word++) {
        if (strncmp(*word, key, length) != 0) continue;
        if ((*word)[length] == '=') return *word + length + 1;
        if ((*word)[length] == '\0') return "";
    }
    return otherwise;
}

static int is_set(const char *key, const char *value) {
    const char *found = setting(key, NULL);
    return found && strcmp(found, value) == 0;
}

static int is_due(const char *action, const char *where, int device) {
    char on_device[64];
    snprintf(on_device, sizeof on_device, "%s@%d", where, device);
    return is_set(action, where) || is_set(action, on_device);
}

static void give_up(void) {
    fputs("LLVM ERROR: option registered twice\n", stderr);
    abort();
}

static void misbehave_at(const char *where, int device) {
    if (is_due("crash", where, device)) *(volatile int *)NULL = 0;
    if (is_due("abort", where, device)) give_up();
    if (is_due("exit", where, device)) exit(0);
    while (is_due("hang", where, device)) pause();
}

static void write_to(const char *path, const char *text) {
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT, 0644);
    if (file < 0) return;
    dprintf(file, "%d %s\n", getpid(), text);
    close(file);
}

static void enter(const char *call, int device) {
    if (setting("log", NULL)) write_to(setting("log", NULL), call);
    if (is_set("chatter", "")) {
        for (int stream = 0; stream <= 2; stream++) dprintf(stream, "\033[2JCHATTER%2000s\n", "");
        write_to("/dev/tty", "CHATTER");
    }
    misbehave_at(call, device);
}

struct answer { size_t room; void *value; size_t *size; };

static cl_int give(struct answer answer, const void *bytes, size_t size) {
    if (answer.value && answer.room < size) return CL_INVALID_VALUE;
    if (answer.value) memcpy(answer.value, bytes, size);
    if (answer.size) *answer.size = size;
    return CL_SUCCESS;
}

static cl_int give_text(struct answer answer, const char *text) {
    return give(answer, text, strlen(text) + 1);
}

#define GIVE(type, ...) give(answer, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))
#define GIVE_LITERAL(text) give(answer, text, sizeof text)

static cl_int give_version(struct answer answer) {
    char text[64];
    snprintf(text, sizeof text, "OpenCL %s Test", setting("version", "3.0"));
    return give_text(answer, text);
}

static cl_int give_name(struct answer answer, int device) {
    char name[4001] = "";
    if (is_set("name", "padded")) return GIVE_LITERAL("   Padded \t GPU     \0\0\0");
    if (is_set("name", "nul")) return GIVE_LITERAL("Inner GPU\0junk");
    if (is_set("name", "utf8")) return GIVE_LITERAL("Bad \xff\xfe GPU");
    if (is_set("name", "escape")) return GIVE_LITERAL("\033[2J\033]0;title\aEvil\nGPU");
    if (is_set("name", "long")) return give_text(answer, memset(name, 'x', sizeof name - 1));
    const char *format = is_set("numbered", "") ? "%s %d" : "%s";
    int length = snprintf(name, sizeof name, format, setting("name", "Test GPU"), device);
    if (answer.value) memset((char *)answer.value + length + 1, '!', atoi(setting("overrun", "0")));
    return give_text(answer, name);
}

static int is_too_new(cl_device_info query) {
    cl_device_info last = is_set("version", "1.1")   ? CL_DEVICE_OPENCL_C_VERSION
                          : is_set("version", "1.2") ? CL_DEVICE_PRINTF_BUFFER_SIZE
                                                     : CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED;
    return query > last && query <= CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED;
}

static void misbehave_at_query(cl_uint query, int device) {
    char code[16];
    snprintf(code, sizeof code, "%#x", query);
    misbehave_at(code, device);
}

static cl_int get_device_info(cl_device_id handle, cl_device_info query, size_t room, void *value,
                              size_t *size) {
    struct answer answer = {room, value, size};
    int device = handle - the_devices;
    enter("clGetDeviceInfo", device);
    misbehave_at_query(query, device);
    if (is_too_new(query)) *(volatile int *)NULL = 0;
    switch (query) {
    case CL_DEVICE_NAME: return give_name(answer, device);
    case CL_DEVICE_VENDOR: return give_text(answer, "Test Vendor");
    case CL_DEVICE_VERSION: return give_version(answer);
    case CL_DRIVER_VERSION: return give_text(answer, setting("driver", "1.0"));
    case CL_DEVICE_EXTENSIONS:
        return give_text(answer, setting("pci", NULL) ? "cl_khr_pci_bus_info" : "");
    case CL_DEVICE_PCI_BUS_INFO_KHR:
        return GIVE(cl_uint, 0, is_set("pci", "each") ? 0xe0 + device : 0xe0, 0, 0);
    case CL_DEVICE_TYPE: return GIVE(cl_device_type, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_PLATFORM: return GIVE(cl_platform_id, &the_platform);
    case CL_DEVICE_AVAILABLE: return GIVE(cl_bool, !is_set("unavailable", ""));
    case CL_DEVICE_COMPILER_AVAILABLE: return GIVE(cl_bool, CL_TRUE);
    case CL_DEVICE_MAX_COMPUTE_UNITS: return GIVE(cl_uint, 8);
    case CL_DEVICE_MAX_CLOCK_FREQUENCY: return GIVE(cl_uint, 1000);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: return GIVE(size_t, 256);
    case CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS: return GIVE(cl_uint, 3);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES: return GIVE(size_t, 256, 256, 64);
    case CL_DEVICE_LOCAL_MEM_SIZE: return GIVE(cl_ulong, 65536);
    case CL_DEVICE_GLOBAL_MEM_SIZE:
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
        return GIVE(cl_ulong, strtoull(setting("memory", "8589934592"), NULL, 0));
    default: return CL_INVALID_VALUE;
    }
}

static cl_int get_platform_info(cl_platform_id platform, cl_platform_info query, size_t room,
                                void *value, size_t *size) {
    struct answer answer = {room, value, size};
    enter("clGetPlatformInfo", NO_DEVICE);
    misbehave_at_query(query, NO_DEVICE);
    switch (query) {
    case CL_PLATFORM_NAME: return give_text(answer, setting("platform", "Misbehaving"));
    case CL_PLATFORM_VENDOR: return give_text(answer, "Test Vendor");
    case CL_PLATFORM_VERSION: return give_version(answer);
    case CL_PLATFORM_PROFILE: return give_text(answer, "FULL_PROFILE");
    case CL_PLATFORM_EXTENSIONS: return give_text(answer, "cl_khr_icd");
    case CL_PLATFORM_ICD_SUFFIX_KHR: return give_text(answer, "TEST");
    default:
        if (setting("version", NULL)) *(volatile int *)NULL = 0;
        return CL_INVALID_VALUE;
    }
}

static cl_int get_device_ids(cl_platform_id platform, cl_device_type type, cl_uint room,
                             cl_device_id *list, cl_uint *count_out) {
    enter("clGetDeviceIDs", NO_DEVICE);
    cl_uint count = atoi(setting("devices", "1"));
    /* As some real drivers do, it leaves the count unwritten. */
    if (count == 0 || !(type & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT)))
        return CL_DEVICE_NOT_FOUND;
    if (count > MAX_DEVICES) count = MAX_DEVICES;
    for (cl_uint index = 0; list && index < count && index < room; index++)
        list[index] = &the_devices[index];
    if (list) memset(list + room, '!', atoi(setting("overrun_ids", "0")));
    if (count_out) *count_out = count;
    return CL_SUCCESS;
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *devices,
                                 void (*notify)(const char *, const void *, size_t, void *),
                                 void *user_data, cl_int *status) {
    enter("clCreateContext", devices[0] - the_devices);
    if (status) *status = CL_DEVICE_NOT_AVAILABLE;
    return NULL;
}

static cl_int get_platform_ids(cl_uint room, cl_platform_id *list, cl_uint *count) {
    static int was_asked;
    enter("clGetPlatformIDs", NO_DEVICE);
    if (is_set("conflict", "") && !was_asked++) {
        if (getenv("MISBEHAVING_CLAIMED")) give_up();
        setenv("MISBEHAVING_CLAIMED", "1", 1);
    }
    if (is_set("platforms", "0")) return CL_PLATFORM_NOT_FOUND_KHR;
    if (list && room > 0) list[0] = &the_platform;
    if (count) *count = 1;
    return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *name) {
    if (strcmp(name, "clIcdGetPlatformIDsKHR") == 0) return get_platform_ids;
    if (strcmp(name, "clGetPlatformInfo") == 0) return get_platform_info;
    return NULL;
}

static void read_switches(void) {
    static char text[4096];
    char path[4096], *rest = NULL;
    Dl_info self;
    dladdr(&dispatch, &self);
    snprintf(path, sizeof path, "%s.switches", self.dli_fname);
    FILE *file = fopen(path, "r");
    if (file) {
        text[fread(text, 1, sizeof text - 1, file)] = '\0';
        fclose(file);
    } else if (getenv("MISBEHAVE")) {
        snprintf(text, sizeof text, "%s", getenv("MISBEHAVE"));
    }
    for (int index = 0; index < MAX_SWITCHES; index++) {
        char *word = switches[index] = strtok_r(index ? NULL : text, " \t\n", &rest);
        while (word && (word = strchr(word, '+'))) *word = ' ';
    }
}

__attribute__((constructor)) static void load(void) {
    read_switches();
    for (int index = 0; index < MAX_DEVICES; index++) the_devices[index].dispatch = &dispatch;
    dispatch.clGetPlatformIDs = get_platform_ids;
    dispatch.clGetPlatformInfo = get_platform_info;
    dispatch.clGetDeviceIDs = get_device_ids;
    dispatch.clGetDeviceInfo = get_device_info;
    dispatch.clCreateContext = create_context;
    enter("load", NO_DEVICE);
}
