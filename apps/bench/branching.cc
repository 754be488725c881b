#include "apps/bench/branching.h"

#include <algorithm>

#include "libfs/client/posix/paths.h"

namespace {

std::string words_of(const char* verb, const char* one, const char* other) {
    return std::string("branch") + '\0' + verb + '\0' + one + '\0' + other + '\0';
}

} // namespace

size_t ask_store(const char* verb, const char* one, const char* other) {
    const std::string words = words_of(verb, one, other);
    size_t lines = 0;
    std::uint64_t position = 0;
    do {
        const auto page = fs::root().ask(fs::call::Inquire{.position = position, .words = words});
        if (!page || page->outcome != protocol::command_done) {
            return 0;
        }
        lines += std::ranges::count(page->answer, std::byte{'\n'});
        position = page->next;
    } while (position != 0);
    return lines;
}

bool change_store(const char* verb, const char* one, const char* other) {
    const std::string words = words_of(verb, one, other);
    return fs::root().ask(fs::call::CarryOut{.words = words}).has_value();
}
