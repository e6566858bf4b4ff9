// What a replayed kernel is measured against.

kernel void empty(void) {}

// Reads a buffer of zeros that is larger than the caches, which pushes everything else out of them.
kernel void evict(global uint16 *zeros) {
    uint16 words = zeros[get_global_id(0)];
    if (any(words != 0)) zeros[0] = words;
}
