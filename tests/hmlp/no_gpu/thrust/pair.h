#include <utility>

namespace thrust {
using std::pair;
}
