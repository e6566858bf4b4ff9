// Comes before every other file. All of them are OpenCL C 1.1.

// Unrolling by hand keeps loop counters out of the figures, whatever the compiler.
#define TIMES_8(step) step step step step step step step step
#define TIMES_64(step) TIMES_8(TIMES_8(step))

// So that a type's name can be pasted together from any width, 1 included.
#define uint1 uint
#define half1 half
#define float1 float
#define double1 double

// The sum of a vector's lanes.
uint fold1(uint x) { return x; }
uint fold2(uint2 x) { return x.lo + x.hi; }
uint fold4(uint4 x) { return fold2(x.lo + x.hi); }
uint fold8(uint8 x) { return fold4(x.lo + x.hi); }
uint fold16(uint16 x) { return fold8(x.lo + x.hi); }
