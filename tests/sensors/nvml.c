/* A stand-in for libnvidia-ml with two cards. One answers everything; the other, in MIG mode, has
 * no load, temperature or power, and has one instance. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SUCCESS, INVALID_ARGUMENT = 2, NOT_SUPPORTED, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7 };
enum { CLOCK_SM = 1, CLOCK_MEMORY = 2 };

typedef unsigned long long u64;
typedef struct { const char *uuid, *bus_id; } Card;
typedef struct { unsigned gpu, memory; } Utilization;
typedef struct { unsigned version; u64 total, reserved, free, used; } Memory;
typedef struct { unsigned pid; u64 memory; unsigned gpu_instance, compute_instance; } Process;
typedef struct { unsigned pid; u64 time; unsigned sm, memory, encoder, decoder; } Sample;

static Card cards[] = {
    {"GPU-00112233-4455-6677-8899-aabbccddeeff", "0000:65:00.0"},
    {"GPU-ffffffff-ffff-ffff-ffff-ffffffffffff", "0000:17:00.0"},
    {"MIG-11111111-1111-1111-1111-111111111111", ""},
};
static Card *const divided = cards + 1, *const instance = cards + 2;
enum { INSTANCE_ID = 5 };

static int find(const char *name, Card **card) {
    for (*card = cards; *card <= instance; ++*card)
        if (!strcmp(name, (*card)->uuid) || !strcmp(name, (*card)->bus_id)) return SUCCESS;
    return NOT_FOUND;
}

static int answer(Card *card, unsigned *out, unsigned value) {
    if (card != cards) return NOT_SUPPORTED;
    *out = value;
    return SUCCESS;
}

static int list(void *out, unsigned *room, const void *items, unsigned count, size_t size) {
    int fits = out && *room >= count;
    *room = count;
    if (fits) memcpy(out, items, count * size);
    return fits ? SUCCESS : INSUFFICIENT_SIZE;
}

int nvmlInit_v2(void) { return SUCCESS; }
int nvmlInitWithFlags(unsigned flags) { return SUCCESS; }
int nvmlDeviceGetHandleByUUID(const char *uuid, Card **card) { return find(uuid, card); }
int nvmlDeviceGetHandleByPciBusId_v2(const char *id, Card **card) { return find(id, card); }
int nvmlDeviceGetUtilizationRates(Card *card, Utilization *out) { return answer(card, &out->gpu, 75); }
int nvmlDeviceGetTemperature(Card *card, int sensor, unsigned *out) { return answer(card, out, 61); }
int nvmlDeviceGetPowerUsage(Card *card, unsigned *out) { return answer(card, out, 312500); }
int nvmlDeviceGetEnforcedPowerLimit(Card *card, unsigned *out) { return answer(card, out, 700000); }
int nvmlDeviceGetMaxPcieLinkGeneration(Card *card, unsigned *out) { return answer(card, out, 5); }
int nvmlDeviceGetMaxPcieLinkWidth(Card *card, unsigned *out) { return answer(card, out, 16); }

int nvmlDeviceGetClockInfo(Card *card, int clock, unsigned *out) {
    return answer(card, out, clock == CLOCK_SM ? 1980 : clock == CLOCK_MEMORY ? 2619 : 0);
}

int nvmlDeviceGetMemoryInfo_v2(Card *card, Memory *out) {
    out->total = (card == cards ? 80ull : 10ull) << 30;
    out->used = 9ull << 30;
    return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(Card *card, unsigned *count, Process *out) {
    Process processes[] = {{7, 8ull << 30}, {getpid(), 1ull << 30}};
    return list(out, count, processes, card == cards ? 2 : 1, sizeof *out);
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(Card *card, unsigned *count, Process *out) {
    Process processes[] = {{7, 8ull << 30}, {8, -1ull}};
    return card == cards ? list(out, count, processes, 2, sizeof *out) : NOT_SUPPORTED;
}

int nvmlDeviceGetProcessUtilization(Card *card, Sample *out, unsigned *count, u64 since) {
    Sample samples[] = {{7, since + 2, 50}, {7, since + 1, 99}, {getpid(), since + 2, 25}};
    return card == cards ? list(out, count, samples, 3, sizeof *out) : NOT_SUPPORTED;
}

int nvmlDeviceGetMigMode(Card *card, unsigned *current, unsigned *pending) {
    *current = *pending = card == divided;
    return SUCCESS;
}

int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(Card *card, Card **parent) {
    *parent = divided;
    return card == instance ? SUCCESS : INVALID_ARGUMENT;
}

int nvmlDeviceGetGpuInstanceId(Card *card, unsigned *id) {
    *id = INSTANCE_ID;
    return card == instance ? SUCCESS : NOT_SUPPORTED;
}

/* GPM. A sample is its number, doubled, plus 1 if it is the instance's. As in nvml.h, each metric has a status of its own. */
enum { SM_UTIL = 2, SM_OCCUPANCY, INTEGER_UTIL, DRAM_BW_UTIL = 10, FP64_UTIL, FP32_UTIL };

typedef struct { unsigned version, is_supported; } GpmSupport;
typedef struct { unsigned id; int status; double value; char *names[3]; } GpmMetric;
typedef struct { unsigned version, count; u64 *first, *second; GpmMetric metrics[]; } GpmRequest;

int nvmlGpmQueryDeviceSupport(Card *card, GpmSupport *out) {
    out->is_supported = card != instance;
    return SUCCESS;
}

int nvmlGpmSampleAlloc(u64 **sample) {
    *sample = malloc(sizeof **sample);
    return SUCCESS;
}

int nvmlGpmSampleFree(u64 *sample) {
    free(sample);
    return SUCCESS;
}

static u64 taken;

int nvmlGpmSampleGet(Card *card, u64 *sample) {
    *sample = 2 * ++taken;
    return SUCCESS;
}

int nvmlGpmMigSampleGet(Card *card, unsigned id, u64 *sample) {
    *sample = 2 * ++taken + 1;
    return card == divided && id == INSTANCE_ID ? SUCCESS : INVALID_ARGUMENT;
}

int nvmlGpmMetricsGet(GpmRequest *request) {
    static const double percent[] = {
        [SM_UTIL] = 100.4, [SM_OCCUPANCY] = 51, [DRAM_BW_UTIL] = 64, [FP32_UTIL] = 17, [FP64_UTIL] = 0,
    };
    if (*request->first >= *request->second) return INVALID_ARGUMENT;
    for (GpmMetric *metric = request->metrics; request->count--; metric++) {
        metric->status = metric->id == INTEGER_UTIL ? NOT_SUPPORTED : SUCCESS;
        metric->value = *request->first % 2 ? 25 : percent[metric->id];
    }
    return SUCCESS;
}
