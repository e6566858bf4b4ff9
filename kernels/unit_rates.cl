// Kernels that each keep one unit of the device busy, on data that fits its caches. A round has
// eight steps. `mask` is one less than a power of two.

#define PARAMETERS global uint *words, uint mask, uint rounds

kernel void write_cached(PARAMETERS, uint seed) {
    uint at = get_global_id(0);
    for (uint round = 0; round < rounds; round++) {
        TIMES_8(words[at & mask] = (at & mask) ^ seed; at += get_local_size(0);)
    }
}

kernel void atomic_global(PARAMETERS) {
    for (uint round = 0; round < rounds; round++) {
        TIMES_8(atomic_add(words + (get_global_id(0) & mask), 3);)
    }
}

// Each cosine brings x nearer to the value that is its own cosine, so the sum counts the steps.
kernel void special(PARAMETERS) {
    float2 x = (float2)(0.7f, 0.75f) + (get_global_id(0) & 15) * 0x1p-10f, sum = 0;
    for (uint round = 0; round < rounds; round++) {
        float2 part = 0;
        TIMES_8(x = native_cos(x); part += x;)
        sum += part;
    }
    words[get_global_id(0) & mask] = as_uint(sum.x + sum.y);
}

#ifdef __IMAGE_SUPPORT__
constant sampler_t EXACT = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;

// The image is 64 pixels square.
kernel void image_cached(PARAMETERS, read_only image2d_t image) {
    uint sum = 0;
    for (uint round = 0; round < rounds; round++) {
        int2 at = (int2)(get_global_id(0) % 32, round % 64);
        TIMES_8(sum += read_imageui(image, EXACT, at).x; at.x++;)
    }
    words[get_global_id(0) & mask] = sum;
}
#endif
