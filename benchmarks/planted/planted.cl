// Kernels with one fault each, on the line that is marked with the kernel's name, and a twin
// without it. All take the same parameters, and run in groups of GROUP work-items.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define GROUP 256
#define ROUNDS 64
#define BINS 16
#define MULTIPLES 256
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

// The array is too large for registers. A small one would stay there, even with this index.
kernel void private_array(PARAMETERS) {
    uint item = get_global_id(0);
    float value = in[item], multiples[MULTIPLES];
    for (uint factor = 0; factor < MULTIPLES; factor++)
        multiples[factor] = value * factor;  // private_array
    out[item] = multiples[(count + get_group_id(0)) % MULTIPLES];
}

kernel void private_array_fixed(PARAMETERS) {
    uint item = get_global_id(0);
    float value = in[item];
    out[item] = value * ((count + get_group_id(0)) % MULTIPLES);  // private_array_fixed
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

// Adds up in each work-item, and then in its group.
kernel void atomics_fixed(PARAMETERS) {
    local uint parts[GROUP];
    uint item = get_global_id(0), place = get_local_id(0), adders = count / ROUNDS, below = 0;
    if (item - place >= adders) return;
    for (uint round = 0; round < ROUNDS; round++) below += in[item + round * adders] * BINS < item % BINS;
    parts[place] = below;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (place >= BINS) return;
    for (uint part = 1; part < GROUP / BINS; part++) below += parts[place + part * BINS];
    atomic_add((global uint *)out + place, below);  // atomics_fixed
}
