// In place of newlib's, which refuses a name alone. On Linux that removes the variable.
#include <cstdlib>
#include <cstring>

extern "C" int putenv(char* entry) {
    return std::strchr(entry, '=') == nullptr ? unsetenv(entry) : _putenv_r(_REENT, entry);
}
