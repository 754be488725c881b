// Programs are static. One that can load plug-ins links, and is told why each fails to load.
#include <dlfcn.h>

#include <cstddef>
#include <utility>

namespace {

char* unreported = nullptr;

std::nullptr_t refuse() {
    unreported = const_cast<char*>("Baklava has no dynamic loading");
    return nullptr;
}

} // namespace

extern "C" {

void* dlopen(const char* /*path*/, int /*flags*/) {
    return refuse();
}
void* dlsym(void* /*library*/, const char* /*name*/) {
    return refuse();
}
int dlclose(void* /*library*/) {
    refuse();
    return -1;
}
char* dlerror() {
    return std::exchange(unreported, nullptr);
}
}
