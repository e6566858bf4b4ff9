// Kernels whose shape, and not their speed, puts the line profile to the test.

#include "included.h"

#define GROUP 256
#define PARAMETERS global const float *restrict in, global float *restrict out, uint count

constant sampler_t NEAREST = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

kernel void blur(read_only image2d_t in, write_only image2d_t out, int radius) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 sum = 0;
    for (int row = -radius; row <= radius; row++)
        sum += read_imagef(in, NEAREST, at + (int2)(0, row));  // blur
    write_imagef(out, at, sum / (2 * radius + 1));
}

float settle(float value, uint rounds) {
    for (uint round = 0; round < rounds; round++)
        value = value * 0.99f + 0.01f;  // inlined
    return value;
}

kernel void inlined(PARAMETERS) {
    uint item = get_global_id(0);
    float seldom = settle(in[item], 16);
    float often = settle(seldom * seldom, 48);
    out[item] = often;
}

__attribute__((noinline)) float gather(global const float *in, uint at, uint count) {
    return in[at & (count - 1)];  // called
}

kernel void called(PARAMETERS) {
    uint item = get_global_id(0);
    out[item] = gather(in, item, count) + gather(in, item + GROUP, count);
}

kernel void included(PARAMETERS) {
    uint item = get_global_id(0);
    out[item] = decay(in[item]);
}

kernel void barriers(PARAMETERS) {
    local float sums[GROUP];
    uint item = get_local_id(0);
    sums[item] = in[get_global_id(0)];
    for (uint half_size = get_local_size(0) / 2; half_size > 0; half_size /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < half_size) sums[item] += sums[item + half_size];  // barriers
    }
    if (item == 0) out[get_group_id(0)] = sums[0];
}

// Relies on the lanes of a warp staying in step, so it is right only on a GPU.
kernel void in_step(PARAMETERS) {
    volatile local float sums[GROUP + 16];
    uint item = get_local_id(0), lane = item % 32;
    sums[item] = in[get_global_id(0)];
    for (uint half_size = 16; half_size > 0; half_size /= 2)
        if (lane < half_size) sums[item] += sums[item + half_size];  // in_step
    if (lane == 0) out[get_global_id(0) / 32] = sums[item];
}

constant float WEIGHTS[8] = {1, 2, 3, 5, 8, 13, 21, 34};

kernel void spaces(PARAMETERS) {
    local float4 tile[GROUP];
    uint item = get_global_id(0), place = get_local_id(0);
    tile[place] = ((global const float4 *)in)[item / 4];
    barrier(CLK_LOCAL_MEM_FENCE);
    float4 own = tile[place ^ 32];
    float4 common = tile[get_group_id(0) % GROUP];
    out[item] = dot(own, common) * WEIGHTS[item % 8];  // spaces
}

// Takes so long that only a sample of its groups is counted.
kernel void sampled(PARAMETERS) {
    uint item = get_global_id(0);
    float value = in[item];
    for (uint round = 0; round < count / 16; round++)
        value = value * 0.99f + 0.01f;  // sampled
    out[item] = value;
}

#line 500 "template.cl"
kernel void generated(PARAMETERS) {
    uint item = get_global_id(0);
    out[item] = sqrt(in[item]) / (item % (count - 3) + 1);  // generated
}
