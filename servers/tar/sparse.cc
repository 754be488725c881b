// Where a file's bytes are. GNU tar has four ways to leave holes out, and each comes down to a map
// and the file's real size.
#include "reader.h"

namespace tar {
namespace {

constexpr std::size_t max_runs = 1 << 18; // of one file
constexpr auto bad_map = std::unexpected("a sparse file's map is wrong");

// Of type 'S', in the member's header and in each block that continues its map.
struct MapLayout {
    std::size_t offset;
    std::size_t runs; // behind them, a byte says whether another block follows
};
constexpr MapLayout in_header{386, 4};
constexpr MapLayout in_block{0, 21};
constexpr std::size_t number_size = 12;
constexpr Field real_size{483, number_size};

Parsed<void> append(std::vector<Offset>& map, Parsed<std::int64_t> number) {
    if (map.size() == 2 * max_runs) {
        return std::unexpected("a sparse file has over 262,144 runs");
    }
    map.push_back(TRY(number));
    return {};
}

Parsed<std::vector<Offset>> parse_list(std::string_view text) {
    std::vector<Offset> map;
    while (!text.empty()) {
        const std::string_view number = text.substr(0, text.find(','));
        TRY(append(map, parse_decimal(number)));
        text.remove_prefix(std::min(number.size() + 1, text.size()));
    }
    return map;
}

} // namespace

// Leaves the position behind the data.
Parsed<void> Reader::read_runs(Contents& file, Offset stored) {
    Offset size = stored;
    Map map{0, stored};
    const std::string_view sparse_size = record("GNU.sparse.realsize", record("GNU.sparse.size"));
    if (header_.type() == 'S' && header_.is_gnu()) {
        size = TRY(header_.number(real_size));
        map = TRY(read_map_in_headers());
    } else if (record("GNU.sparse.major") == "1" && record("GNU.sparse.minor") == "0") {
        const Offset start = position_;
        size = TRY(parse_decimal(sparse_size));
        map = TRY(read_map_in_data());
        stored -= position_ - start;
    } else if (header_.type() == 'S' || record("GNU.sparse.major", "0") != "0") {
        return std::unexpected("a sparse file is in an unknown format");
    } else if (!sparse_size.empty() || records_.contains("GNU.sparse.map")) {
        size = TRY(parse_decimal(sparse_size));
        map = TRY(parse_list(record("GNU.sparse.map")));
    }
    if (size >= fs::max_offset || map.size() % 2 != 0) {
        return bad_map;
    }
    Offset end = 0;
    Offset used = 0;
    for (std::size_t i = 0; i < map.size(); i += 2) {
        const Offset start = map[i];
        const Offset length = map[i + 1];
        // Programs disagree on where a run starts if the one before it ends within a block.
        if (start < end || start > size || length > size - start ||
            (length != 0 && used % block_size != 0)) {
            return bad_map;
        }
        end = start + length;
        if (length != 0) {
            file.runs.push_back({start, end, position_ + used});
        }
        used += length;
    }
    if (used != stored) {
        return bad_map;
    }
    file.attributes.size = size;
    file.attributes.allocated = whole_blocks(used);
    position_ += used;
    return {};
}

Parsed<Reader::Map> Reader::read_map_in_headers() {
    Map map;
    Header block = header_;
    for (MapLayout layout = in_header;; layout = in_block) {
        const std::size_t end = layout.offset + 2 * layout.runs * number_size;
        for (std::size_t at = layout.offset; at < end && block.block[at] != 0; at += number_size) {
            TRY(append(map, block.number({at, number_size})));
        }
        if (block.block[end] == 0) {
            return map;
        }
        TRY(read(block.block));
    }
}

// Version 1.0 has a line for the number of runs, and then a line for each number of the map.
Parsed<Reader::Map> Reader::read_map_in_data() {
    std::string text;
    const auto next_line = [&]() -> Parsed<std::int64_t> {
        if (!text.contains('\n')) {
            text.append(block_size, '\0');
            TRY(read(std::span(text).last(block_size)));
        }
        const std::size_t end = text.find('\n');
        if (end == std::string::npos) {
            return bad_map;
        }
        const Parsed<std::int64_t> number = parse_decimal(std::string_view(text).substr(0, end));
        text.erase(0, end + 1);
        return number;
    };
    Map map;
    for (const Offset runs = TRY(next_line()); map.size() / 2 < runs;) {
        TRY(append(map, next_line()));
    }
    return map;
}

} // namespace tar
