// The functions of long double that the x87 has instructions for. newlib 3 has almost none, and
// libstdc++'s templates use these. They report errors by their result, and don't set errno.
#include <math.h>

enum { downwards = 0x400, upwards = 0x800, towards_zero = 0xc00 };

static long double rounded(long double value, unsigned short direction) {
    unsigned short usual = 0;
    asm volatile("fnstcw %0" : "=m"(usual));
    const unsigned short control = (usual & ~towards_zero) | direction;
    asm volatile("fldcw %1; frndint; fldcw %2" : "+t"(value) : "m"(control), "m"(usual));
    return value;
}

static long double scaled_logarithm(long double value, long double factor) {
    asm("fyl2x" : "+t"(value) : "u"(factor) : "st(1)");
    return value;
}

// clang-format off
long double fabsl(long double value) { return __builtin_fabsl(value); }
long double copysignl(long double value, long double sign) { return __builtin_copysignl(value, sign); }
long double floorl(long double value) { return rounded(value, downwards); }
long double ceill(long double value) { return rounded(value, upwards); }
long double truncl(long double value) { return rounded(value, towards_zero); }
long double log2l(long double value) { return scaled_logarithm(value, 1); }
long double logl(long double value) { return scaled_logarithm(value, 0.693147180559945309417232L); }
long double log10l(long double value) { return scaled_logarithm(value, 0.301029995663981195213739L); }
long double ldexpl(long double value, int exponent) { return scalbnl(value, exponent); }
// clang-format on

long double roundl(long double value) {
    const long double whole = truncl(value);
    return fabsl(value - whole) >= 0.5L ? whole + copysignl(1, value) : whole;
}

long double scalbnl(long double value, int exponent) {
    asm("fscale" : "+t"(value) : "u"((long double)exponent));
    return value;
}

long double frexpl(long double value, int* exponent) {
    *exponent = 0;
    if (value == 0 || !isfinite(value)) {
        return value;
    }
    long double power = 0;
    asm("fxtract" : "+t"(value), "=u"(power));
    *exponent = (int)power + 1;
    return value / 2;
}

long double fmodl(long double value, long double divisor) {
    const unsigned short incomplete = 0x400;
    for (unsigned short status = incomplete; (status & incomplete) != 0;) {
        asm("fprem; fnstsw %1" : "+t"(value), "=a"(status) : "u"(divisor));
    }
    return value;
}
