#include "tests/store/courier.h"

namespace store::test {

std::pair<std::string, std::string> standing_of(Mounted& volume, const std::string& name) {
    Names words;
    const std::string list = volume.run({"transfer", "list"});
    for (const auto word : std::views::split(list, '\0')) {
        words.emplace_back(std::string_view(word));
    }
    for (std::size_t at = 0; at + 3 < words.size(); at += 4) {
        if (words[at] == name) {
            return {words[at + 2], words[at + 3]};
        }
    }
    return {};
}

// The guest never checks a hash, so any will do.
void Courier::keep(std::string object) {
    for (std::uint32_t index = 0; index < load<std::uint32_t>(object); ++index) {
        char* const link = &object[sizeof index + index * sizeof(Hash)];
        if (std::string_view(link, 24) == std::string(24, '\0')) {
            std::ranges::copy(sent_.at(load<std::uint64_t>(link + 24)), link);
        }
    }
    const std::array sums{checksum(object), checksum(object, 1), std::uint64_t{1}, object.size()};
    sent_.push_back(std::bit_cast<Hash>(sums));
    moved_bytes += object.size();
    objects[sent_.back()] = std::move(object);
}

std::string Courier::converse(Mounted& volume, Names start, const std::string& base,
                              std::size_t patience) {
    moved_bytes = 0;
    sent_.clear();
    if (!base.empty()) {
        start.insert(start.end(), {base, standing_of(volume, base).second});
    }
    std::string said = volume.run(start);
    while (said.empty()) {
        const std::string frames = volume.run({"transfer", "next"});
        REQUIRE(!frames.starts_with("failed"));
        for (Unpacker unpacker(frames); !unpacker.rest().empty();) {
            const char letter = unpacker.take<char>();
            const std::string_view bytes = unpacker.take_text();
            REQUIRE(unpacker.is_sound());
            if (letter == 'D') {
                return "";
            }
            if (letter == 'O') {
                keep(std::string(bytes));
            } else if (letter == 'H') {
                REQUIRE(objects.contains(load<Hash>(bytes)));
            } else if (patience-- == 0) {
                return "interrupted";
            } else {
                Packer stream;
                stream.put_text(objects.at(load<Hash>(bytes)));
                moved_bytes += stream.bytes.size();
                for (std::size_t at = 0; at < stream.bytes.size() && said.empty(); at += 64 * kib) {
                    said = volume.run({"transfer", "give"}, "operator",
                                      std::string_view(stream.bytes).substr(at, 64 * kib));
                }
            }
        }
    }
    return said;
}

std::string Courier::send(Mounted& from, const std::string& name, const std::string& base) {
    REQUIRE(converse(from, {"transfer", "send", name}, base, SIZE_MAX) == "");
    std::string id;
    for (const unsigned char byte : sent_.back()) {
        id += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
    }
    return id;
}

std::string Courier::push(Mounted& from, const std::string& name, const std::string& base) {
    const std::string id = send(from, name, base);
    REQUIRE(from.run({"transfer", "sent", name, id}) == "");
    return id;
}

std::string Courier::pull(Mounted& to, const std::string& name, const std::string& id,
                          const std::string& base, std::size_t patience) {
    const std::string said = converse(to, {"transfer", "receive", name, id}, base, patience);
    return said.empty() ? to.run({"transfer", "accept", name, id}) : said;
}

std::string Courier::pull_beside(Mounted& to, const std::string& name, const std::string& id,
                                 const std::string& aside) {
    REQUIRE(converse(to, {"transfer", "receive", name, id}, name, SIZE_MAX) == "");
    return to.run({"transfer", "accept", name, id, aside});
}

} // namespace store::test
