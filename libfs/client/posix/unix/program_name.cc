#include <task/startup.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

extern "C" {

char* program_invocation_name;
char* program_invocation_short_name;

const char* getprogname() {
    return program_invocation_short_name;
}

void setprogname(const char* name) {
    program_invocation_name = const_cast<char*>(name);
    char* slash = std::strrchr(program_invocation_name, '/');
    program_invocation_short_name = slash != nullptr ? slash + 1 : program_invocation_name;
}
}

namespace {

[[gnu::constructor(101)]] void take_first_argument() {
    const task::Startup& startup = task::own_startup();
    setprogname(startup.argument_count > 0 ? reinterpret_cast<char*>(startup.strings.start) : "");
}

} // namespace
