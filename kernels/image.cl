// Each work-item adds up 16 pixels of one column.

constant sampler_t EXACT = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;

kernel void read_image(read_only image2d_t image, global uint *sums, uint width) {
    uint item = get_global_id(0);
    int2 at = (int2)(item % width, item / width * 16);
    uint4 sum = 0;
    for (uint round = 0; round < 2; round++) {
        TIMES_8(sum += read_imageui(image, EXACT, at); at.y++;)
    }
    sums[item] = fold4(sum);
}
