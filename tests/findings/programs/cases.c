// Does what its argument names. ../verdicts.txt says what cltop must find in each case.
#include "fixture.h"

#include "calls.h"
#include "allocations.h"
#include "timing.h"

#define CASES(X)                                                                                  \
    X(leak) X(tidy) X(killed) X(cut_short) X(leak_and_fail) X(leak_events) X(tidy_events) X(grow) \
    X(unused) X(barely_used) X(regrow) X(doubling) X(same_size) X(zero_size) X(size_one)          \
    X(unbuilt) X(built) X(unbuilt_source) X(api_error) X(probing) X(rebuild) X(variants) X(busy)  \
    X(few_launches) X(many_launches) X(compiling) X(pageable) X(pinned) X(hidden_copies)          \
    X(upload_once) X(slow_host) X(overlapped_host) X(slow_start_and_end) X(element_by_element)    \
    X(flag_per_launch) X(trailing) X(trailing_work) X(empty_apart) X(parked_thread)               \
    X(rare_long_launches) X(short_then_long) X(other_headers) X(other_contexts) X(two_builds)     \
    X(long_in_a_batch) X(other_queue) X(fallback_build) X(failed_build)

int main(int argc, char **argv) {
    RUN_CHOSEN_CASE();
    tear_down();
    return 0;
}
