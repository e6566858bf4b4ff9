// Independent chains of multiply-adds. The host defines REAL (as half, float or double), DOT (as
// ptx or khr) or neither before this file, and asks for variants with COMPUTE after it.

#define PASTE_NOW(a, b) a##b
#define PASTE(a, b) PASTE_NOW(a, b)

#ifdef REAL

#define convert_half1 convert_half
#define convert_float1 convert_float
#define convert_double1 convert_double
#define as_uint1 as_uint

#define SCALAR REAL
#define PARAMETER float
#define FROM_SEED(width, seed) PASTE(PASTE(convert_, REAL), width)(seed & 1023u) * (REAL)0x1p-10f
#define TO_WORDS(width, x) as_uint##width(convert_float##width(x))
// With `a` just above -1, x oscillates and converges slowly to a fixed point. The host has a closed
// form for the result, but a compiler may not reorder floating-point steps to use it.
#define STEP(this, next) x##this = x##this * a + b;

#else

#define SCALAR uint
#define PARAMETER uint
#define FROM_SEED(width, seed) seed
#define TO_WORDS(width, x) x
// Integer algebra is exact, so a compiler could merge linear steps. These are not linear.
#ifdef DOT
#define STEP(this, next) x##this = PASTE(dot_, DOT)(x##this, a, x##next);
#else
#define STEP(this, next) x##this = x##this * x##this + x##next;
#endif

#endif

// The dot product of two words' bytes, plus a third word.
#define dot_khr(x, y, z) dot_4x8packed_uu_uint(x, y) + z
#define dot_ptx(x, y, z) \
    ({ uint sum; asm("dp4a.u32.u32 %0, %1, %2, %3;" : "=r"(sum) : "r"(x), "r"(y), "r"(z)); sum; })

#define CHAINS_4(each) each(0, 1) each(1, 2) each(2, 3) each(3, 0)
#define FIRST_7(each) each(0, 1) each(1, 2) each(2, 3) each(3, 4) each(4, 5) each(5, 6) each(6, 7)
#define CHAINS_8(each) FIRST_7(each) each(7, 0)
#define CHAINS_12(each) FIRST_7(each) each(7, 8) each(8, 9) each(9, 10) each(10, 11) each(11, 0)

#define DECLARE(this, next) Vector x##this = start[this];
#define ADD_UP(this, next) +x##this

#define COMPUTE(name, width, chains)                                                     \
    kernel void name(global uint##width *out, global const uint##width *seeds,           \
                     PARAMETER given_a, PARAMETER given_b, uint rounds) {                \
        typedef PASTE(SCALAR, width) Vector;                                             \
        const SCALAR a = given_a, b = given_b;                                           \
        Vector start[chains];                                                            \
        for (uint chain = 0; chain < chains; chain++)                                    \
            start[chain] = FROM_SEED(width, seeds[get_global_id(0) % 256 + chain]);      \
        CHAINS_##chains(DECLARE)                                                         \
        for (uint round = 0; round < rounds; round++) {                                  \
            TIMES_64(CHAINS_##chains(STEP))                                              \
        }                                                                                \
        out[get_global_id(0)] = TO_WORDS(width, CHAINS_##chains(ADD_UP));                \
    }
