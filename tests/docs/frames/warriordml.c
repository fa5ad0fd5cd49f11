#include "WarriorDML.h"

int main(void) {
    const double weights[8] = {1, 1, 1, 0, -1, -1, -1, 0}, inputs[] = {1, 2, 3};
    double outputs[2] = {0};
#include "fragment.h"
    return !(outputs[0] > 0.9 && outputs[1] < -0.9);
}
