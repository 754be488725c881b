// In place of newlib's fma and fmaf, which round twice.
#include <math.h>

// The product of two doubles is exact in 113 bits. A sum that isn't gets the odd one of its two
// neighbours, so that the caller's rounding can't take it for a tie.
static __float128 multiply_add(__float128 left, __float128 right, __float128 addend) {
    const __float128 product = left * right;
    union {
        __float128 value;
        unsigned __int128 bits;
    } sum = {product + addend};
    const __float128 taken = sum.value - product;
    const __float128 error = (product - (sum.value - taken)) + (addend - taken);
    if ((error < 0 || error > 0) && sum.bits % 2 == 0) {
        sum.bits = (error > 0) == (sum.value > 0) ? sum.bits + 1 : sum.bits - 1;
    }
    return sum.value;
}

double fma(double left, double right, double addend) {
    return (double)multiply_add(left, right, addend);
}

float fmaf(float left, float right, float addend) {
    return (float)multiply_add(left, right, addend);
}
