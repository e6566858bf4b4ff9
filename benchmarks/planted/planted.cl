// Kernels with one fault each, on the line that is marked with the kernel's name, and a twin
// without it. All take the same parameters, and run in groups of GROUP work-items.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define GROUP 256
#define ROUNDS 64
#define BINS 16
#define PARAMETERS global const float *restrict in, global float *restrict out, uint count

kernel void scattered(PARAMETERS) {
    uint item = get_global_id(0);
    float value = in[item * 33 & (count - 1)];  // scattered
    out[item] = 2 * value;
}

kernel void scattered_fixed(PARAMETERS) {
    uint item = get_global_id(0);
    float value = in[item];  // scattered_fixed
    out[item] = 2 * value;
}

// Each lane reads a row of its own. Rows of 32 words all start in the same bank.
kernel void conflicts(PARAMETERS) {
    local float tile[32][32];
    uint item = get_global_id(0), lane = get_local_id(0) % 32, warp = get_local_id(0) / 32;
    for (uint row = 0; row < 4; row++) tile[4 * warp + row][lane] = in[item] + row;
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0;
    for (uint round = 0; round < 32; round++)
        sum += tile[lane][(round * (count + 1) + warp) % 32];  // conflicts
    out[item] = sum;
}

kernel void conflicts_fixed(PARAMETERS) {
    local float tile[32][33];
    uint item = get_global_id(0), lane = get_local_id(0) % 32, warp = get_local_id(0) / 32;
    for (uint row = 0; row < 4; row++) tile[4 * warp + row][lane] = in[item] + row;
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0;
    for (uint round = 0; round < 32; round++)
        sum += tile[lane][(round * (count + 1) + warp) % 32];  // conflicts_fixed
    out[item] = sum;
}

// An index that is known only at run time keeps the array out of registers.
kernel void private_array(PARAMETERS) {
    uint item = get_global_id(0);
    float value = in[item], multiples[ROUNDS];
    for (uint round = 0; round < ROUNDS; round++) multiples[round] = value * round;  // private_array
    out[item] = multiples[(count + get_group_id(0)) % ROUNDS];
}

kernel void private_array_fixed(PARAMETERS) {
    uint item = get_global_id(0);
    float value = in[item];
    out[item] = value * ((count + get_group_id(0)) % ROUNDS);  // private_array_fixed
}

kernel void doubles(PARAMETERS) {
    uint item = get_global_id(0);
    float value = in[item];
    for (uint round = 0; round < ROUNDS; round++)
        value = value * 0.99 + 0.01;  // doubles
    out[item] = value;
}

kernel void doubles_fixed(PARAMETERS) {
    uint item = get_global_id(0);
    float value = in[item];
    for (uint round = 0; round < ROUNDS; round++)
        value = value * 0.99f + 0.01f;  // doubles_fixed
    out[item] = value;
}

// One work-item in eight has work: four lanes of every warp, or all lanes of a few warps.
kernel void idle_lanes(PARAMETERS) {
    uint item = get_global_id(0);
    if (item % 8 != 0) return;
    float value = in[item / 8];
    for (uint round = 0; round < 8 * ROUNDS; round++)
        value = value * 0.99f + 0.01f;  // idle_lanes
    out[item / 8] = value;
}

kernel void idle_lanes_fixed(PARAMETERS) {
    uint item = get_global_id(0);
    if (item >= count / 8) return;
    float value = in[item];
    for (uint round = 0; round < 8 * ROUNDS; round++)
        value = value * 0.99f + 0.01f;  // idle_lanes_fixed
    out[item] = value;
}

// Counts the values below each of BINS limits.
kernel void atomics(PARAMETERS) {
    uint item = get_global_id(0);
    uint bin = item % BINS, is_below = in[item] * BINS < bin;
    atomic_add((global uint *)out + bin, is_below);  // atomics
}

kernel void atomics_fixed(PARAMETERS) {
    uint item = get_global_id(0), adders = count / (16 * ROUNDS);
    if (item >= adders) return;
    uint bin = item % BINS, below = 0;
    for (uint at = item; at < count; at += adders) below += in[at] * BINS < bin;
    atomic_add((global uint *)out + bin, below);  // atomics_fixed
}
