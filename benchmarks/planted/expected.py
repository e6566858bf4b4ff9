"""What the marked line of each kernel does, worked out from its source."""

LOG2_ITEMS = 22
ITEMS = 1 << LOG2_ITEMS
WARPS = ITEMS // 32
GROUPS = ITEMS // 256

# A word of the cause that the kernel's marked line has, and that no line of KERNEL_fixed has.
CAUSES = {
    "scattered": "scattered",
    "conflicts": "conflicts",
    "private_array": "private",
    "doubles": "double",
    "idle_lanes": "idle",
    "atomics": "atomics",
}

# By their keys in a line's `counts`.
COUNTS = {
    "scattered": {
        "global.loads.requests": WARPS,
        "global.loads.bytes": 4 * ITEMS,
        "global.loads.sectors": 32 * WARPS,
        "global.loads.least_sectors": 4 * WARPS,
    },
    "scattered_fixed": {"global.loads.sectors": 4 * WARPS, "global.loads.cache_lines": WARPS},
    "conflicts": {"local.loads.wavefronts": 32 * 32 * WARPS, "local.loads.least_wavefronts": 32 * WARPS},
    "conflicts_fixed": {"local.loads.wavefronts": 32 * WARPS},
    "private_array": {"private.stores.bytes": 256 * 4 * ITEMS, "private.stores.sectors": 256 * 4 * WARPS},
    "private_array_fixed": {"private.stores.bytes": 0, "global.stores.bytes": 4 * ITEMS},
    # Each round converts to double, multiplies and adds, and converts back.
    "doubles": {"instructions.fp64": 64 * 3 * WARPS, "double_conversions": 64 * 2 * WARPS, "instructions.fp32": 0},
    "doubles_fixed": {"instructions.fp64": 0, "instructions.fp32": 64 * WARPS},
    "idle_lanes": {"instructions.fp32": 512 * WARPS, "active_lanes": 512 * ITEMS // 8},
    "idle_lanes_fixed": {"instructions.fp32": 512 * WARPS // 8, "active_lanes": 512 * ITEMS // 8},
    # The 32 lanes of a warp share 16 bins.
    "atomics": {"global.atomics.requests": WARPS, "global.atomics.collisions": 16 * WARPS},
    "atomics_fixed": {"global.atomics.lanes": GROUPS // 64 * 16},
    "blur": {"image.loads.lanes": 17 * ITEMS, "image.loads.bytes": 17 * 4 * ITEMS},
    "inlined": {"instructions.fp32": (16 + 48) * WARPS},
    "called": {"global.loads.requests": 2 * WARPS, "global.loads.sectors": 2 * 4 * WARPS},
    "included": {"instructions.fp32": 32 * WARPS},
    # The halves of 128, 64 and 32 items take 4, 2 and 1 warps, and the five smaller ones 1 each.
    "barriers": {"local.stores.requests": 12 * GROUPS, "local.stores.lanes": 255 * GROUPS},
    "in_step": {"local.stores.requests": 5 * WARPS, "local.stores.lanes": 31 * WARPS},
    "spaces": {"constant.loads.wavefronts": 8 * WARPS, "constant.loads.least_wavefronts": WARPS},
    "sampled": {"instructions.fp32": ITEMS // 16 * WARPS},
    "generated": {"integer_divisions": WARPS, "global.stores.requests": WARPS},
}
