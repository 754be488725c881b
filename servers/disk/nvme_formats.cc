#include "servers/disk/nvme_formats.h"

#include <algorithm>
#include <cstring>

namespace disk::nvme {
namespace {

template <typename T>
T field(const IdentifyData& data, std::size_t offset) {
    T value{};
    std::memcpy(&value, &data[offset], sizeof(value));
    return value;
}

} // namespace

ControllerIdentity parse_controller(const IdentifyData& data, std::size_t page_size) {
    constexpr std::size_t serial = 4;
    constexpr std::size_t model = 24, model_end = 64, transfer_order = 77, namespace_count = 516;
    const unsigned order = data[transfer_order];
    const bool limited = order != 0 && order < 32;
    return {limited ? std::min(page_size << order, buffer_size) : buffer_size,
            field<std::uint32_t>(data, namespace_count),
            {&data[model], &data[model_end]},
            field<decltype(ControllerIdentity::serial)>(data, serial)};
}

NamespaceName name_of_namespace(const IdentifyData& data) {
    constexpr std::size_t global_identifier = 104;
    return field<NamespaceName>(data, global_identifier);
}

Attempt<std::optional<Geometry>> parse_namespace(const IdentifyData& data) {
    constexpr std::size_t format_in_use = 26, attributes = 99, formats = 128;
    const auto sectors = field<std::uint64_t>(data, 0);
    if (sectors == 0) {
        return std::nullopt;
    }
    const unsigned index = (data[format_in_use] & 15U) | (data[format_in_use] >> 5 & 3U) << 4;
    const std::size_t entry = formats + 4 * index;
    if (const auto metadata = field<std::uint16_t>(data, entry); metadata != 0) {
        return problem(
            format("its sectors have %u bytes of metadata; none is supported", metadata));
    }
    return Geometry{.sectors = sectors,
                    .sector_size = 1UL << std::min<unsigned>(data[entry + 2], 63),
                    .read_only = (data[attributes] & 1) != 0};
}

std::array<std::uint64_t, 2> page_pointers(std::uint64_t address, std::size_t size,
                                           std::size_t page_size, PageList& list,
                                           std::uint64_t list_address) {
    const std::uint64_t end = address + size;
    const std::uint64_t second_page = (address | (page_size - 1)) + 1;
    if (end <= second_page + page_size) {
        return {address, end > second_page ? second_page : 0};
    }
    auto* entry = list.begin();
    for (std::uint64_t page = second_page; page < end; page += page_size) {
        *entry++ = page;
    }
    return {address, list_address};
}

} // namespace disk::nvme
