// Only for NVIDIA. Its driver passes a launch's offset and sizes in the registers %envreg0 to
// %envreg9, which it does not document.

#define READ(number) asm volatile("mov.b32 %0, %%envreg" #number ";" : "=r"(value)); seen[number] = value;

// The first work-item writes the ten registers, and then the size of its work-group.
kernel void launch_registers(global uint *seen) {
    for (int axis = 0; axis < 3; axis++) {
        if (get_group_id(axis) != 0 || get_local_id(axis) != 0) return;
    }
    uint value;
    READ(0) READ(1) READ(2) READ(3) READ(4) READ(5) READ(6) READ(7) READ(8) READ(9)
    for (int axis = 0; axis < 3; axis++) seen[10 + axis] = get_local_size(axis);
}
