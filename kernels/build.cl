// The program whose build is timed. A new CONSTANT makes it one that no cache has seen.

kernel void store_constant(global uint *out) {
    out[0] = CONSTANT;
}
