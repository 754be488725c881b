#include "servers/store/transfer/transfer.h"

namespace store {

void Transfer::add_frame(char letter, std::string_view bytes) {
    frames_.put(letter);
    frames_.put_text(bytes);
}

void Transfer::want(const Hash& hash, const std::vector<Hash>& hints) {
    add_frame('W', bytes_of(hash));
    for (const Hash& hint : hints) {
        add_frame('H', bytes_of(hint));
    }
    is_wanting_ = true;
}

void Transfer::finish() {
    add_frame('D', {});
    is_done_ = true;
}

Told<std::string> Transfer::next() {
    if (!is_waiting()) {
        TRY(make_frames());
    }
    if (frames_.bytes.empty()) {
        return misuse(is_done_ ? "the transfer is done" : "an object is still wanted");
    }
    return std::exchange(frames_.bytes, {});
}

Told<> Transfer::give(std::string_view bytes) {
    arriving_ += bytes;
    Unpacker unpacker(arriving_);
    const auto size = unpacker.take<std::uint32_t>();
    if (size > most_object_bytes) {
        return malformed("object");
    }
    if (!is_wanting_ || (unpacker.is_sound() && unpacker.rest().size() > size)) {
        return misuse("that is more than was wanted");
    }
    if (!unpacker.is_sound() || unpacker.rest().size() < size) {
        return {};
    }
    is_wanting_ = false;
    const std::string whole = std::exchange(arriving_, {});
    return take(std::string_view(whole).substr(sizeof size));
}

} // namespace store
