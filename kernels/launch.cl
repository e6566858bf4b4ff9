// Kernels that do next to nothing, so that launching them is all that is measured.

kernel void empty(void) {}

// Hashes one word 64 times a round. Each step depends on the last, so the time grows with the rounds.
#define STIR x = (x ^ x >> 15) * 0x2c1b3c6du + 1u;

kernel void spin(global uint *state, uint rounds) {
    uint x = state[0];
    for (uint round = 0; round < rounds; round++) {
        TIMES_64(STIR)
    }
    state[0] = x;
}

// Each stores the sum of its numbers. `absent` is an empty array, which arrives as null.
#define FOUR(p) uint p##0, uint p##1, uint p##2, uint p##3
#define SUM(p) p##0 + p##1 + p##2 + p##3

kernel void arguments_2(global uint *sum, uint a) {
    sum[0] = a;
}

kernel void arguments_8(global uint *sum, global const uint *absent, uint a, uint b, FOUR(c)) {
    sum[0] = a + b + SUM(c);
}

kernel void arguments_32(global uint *sum, global const uint *absent, uint a, uint b, FOUR(c),
                         FOUR(d), FOUR(e), FOUR(f), FOUR(g), FOUR(h), FOUR(i)) {
    sum[0] = a + b + SUM(c) + SUM(d) + SUM(e) + SUM(f) + SUM(g) + SUM(h) + SUM(i);
}
