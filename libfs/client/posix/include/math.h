// newlib 3 declares few functions of long double, and <cmath> needs all to be declared. Most of
// them don't link: see docs/extending/posix.md.
#pragma once

#include_next <math.h>

#if __NEWLIB__ < 4 && __ISO_C_VISIBLE >= 1999
// newlib 3 has a mode that sets errno, but in that pow(0, -1) is negative.
#undef math_errhandling
#define math_errhandling MATH_ERREXCEPT

__BEGIN_DECLS
long double acosl(long double), acoshl(long double), asinl(long double), asinhl(long double),
    atanl(long double), atanhl(long double), cbrtl(long double), ceill(long double),
    cosl(long double), coshl(long double), erfl(long double), erfcl(long double), expl(long double),
    exp2l(long double), expm1l(long double), fabsl(long double), floorl(long double),
    lgammal(long double), logl(long double), log10l(long double), log1pl(long double),
    log2l(long double), logbl(long double), nearbyintl(long double), rintl(long double),
    roundl(long double), sinl(long double), sinhl(long double), tanl(long double),
    tanhl(long double), tgammal(long double), truncl(long double);
long double atan2l(long double, long double), copysignl(long double, long double),
    fdiml(long double, long double), fmaxl(long double, long double),
    fminl(long double, long double), fmodl(long double, long double),
    nextafterl(long double, long double), nexttowardl(long double, long double),
    powl(long double, long double), remainderl(long double, long double);
long double fmal(long double, long double, long double), frexpl(long double, int*),
    ldexpl(long double, int), modfl(long double, long double*), nanl(const char*),
    remquol(long double, long double, int*), scalblnl(long double, long), scalbnl(long double, int);
int ilogbl(long double);
long lrintl(long double), lroundl(long double);
long long llrintl(long double), llroundl(long double);
double nexttoward(double, long double);
float nexttowardf(float, long double);
__END_DECLS
#endif
