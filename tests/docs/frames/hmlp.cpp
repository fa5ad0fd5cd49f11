int main() {
    const int m = 1, n = 3, k = 1, r = 1;
    double A[] = {4}, A2[] = {16}, B[] = {0, 5, 9}, B2[] = {0, 25, 81};
    int amap[] = {0}, bmap[] = {0, 1, 2};
#include "fragment.h"
    return I[0] != 1;
}
