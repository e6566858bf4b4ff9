/* Takes the tracer's shared memory away, all but its start, so that the tracer's next record faults. */
#include <sys/mman.h>

#include "../../tracing/programs/fixture.h"

int main(void) {
    enum { KEPT = 1 << 16 };
    set_up();
    launch(1);
    char line[4096], *start, *end;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "memfd:cltop") && sscanf(line, "%p-%p", &start, &end) == 2)
            CHECK(mprotect(start + KEPT, end - start - KEPT, PROT_NONE));
    buffer(64);
}
