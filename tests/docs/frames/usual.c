#include "usual.h"

int main(void) {
    begin("cpu");
    {
#include "fragment.h"
    }
    return end();
}
