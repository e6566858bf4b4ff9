/* Works and releases its objects after every exit handler, the tracer's too. */
#include "fixture.h"

__attribute__((destructor)) static void late(void) {
    launch(5);
    print_count();
    tear_down();
}

int main(void) {
    set_up();
    launch(10);
}
