#include "servers/store/history/refusal.h"

#include <cstring>

#include "libfs/common/error_number.h"

namespace store {
namespace {

std::string_view explain(Error error) {
    switch (error) {
    case Error::no_space:
        return "the store is full";
    case Error::read_only:
        return "the store or the version is read-only";
    case Error::input_output:
        return "the store is damaged, or its device has failed";
    case Error::no_memory:
        return "the guest has too little memory for so many changes";
    default:
        return std::strerror(fs::error_number(error));
    }
}

} // namespace

Refusal::Refusal(Error error) : error(error), why(explain(error)) {}

std::unexpected<Refusal> misuse(std::string why) {
    Refusal refusal(Error::invalid_argument, std::move(why));
    refusal.is_misuse = true;
    return std::unexpected(std::move(refusal));
}

std::string escaped(std::string_view text) {
    std::string shown;
    for (const unsigned char each : text) {
        if (each < ' ' || each == 0x7f) {
            shown += {'\\', static_cast<char>('0' + each / 64),
                      static_cast<char>('0' + each / 8 % 8), static_cast<char>('0' + each % 8)};
        } else {
            shown.append(each == '\\' ? 2 : 1, static_cast<char>(each));
        }
    }
    return shown;
}

} // namespace store
