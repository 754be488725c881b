#include "servers/store/transfer/objects.h"

namespace store {
namespace {

enum class Kind : std::uint8_t { cover = 1, node, data };
constexpr std::uint32_t objects_version = 1;

Packer start_object(Kind kind, const std::vector<Hash>& links) {
    Packer packer;
    packer.put_count(links.size());
    packer.bytes += bytes_of_all(links);
    packer.put(kind);
    return packer;
}

struct Opened {
    Opened(Kind kind, std::string_view object)
        : body(object), links(body.take_bytes(body.take_count(sizeof(Hash)) * sizeof(Hash))) {
        body.require(body.take<Kind>() == kind);
    }
    [[nodiscard]] bool is_used_up() const {
        return body.is_sound() && links.is_sound() && body.rest().empty() && links.rest().empty();
    }

    Unpacker body;
    Unpacker links;
};

} // namespace

std::unexpected<Refusal> malformed(std::string_view what) {
    return refuse(Error::invalid_argument, "the remote has an impossible " + std::string(what));
}

std::string pack_cover(const Cover& cover) {
    Packer packer = start_object(Kind::cover, {cover.top});
    packer.put(objects_version);
    packer.put(cover.kind);
    packer.put(cover.seed);
    packer.put(cover.objects_end);
    cover.traits.pack(packer);
    return std::move(packer.bytes);
}

// Half of the object numbers are left for this store's own files, whatever a remote says.
Told<Cover> unpack_cover(std::string_view object) {
    Opened opened(Kind::cover, object);
    Unpacker& body = opened.body;
    if (const auto version = body.take<std::uint32_t>(); version > objects_version) {
        return refuse(Error::not_supported, "its objects have format " + std::to_string(version) +
                                                ", and this Baklava reads only format " +
                                                std::to_string(objects_version));
    }
    Cover cover{opened.links.take<Hash>(), body.take<Version::Kind>(), body.take<Seed>(),
                body.take<Object>(), Traits::unpack(body)};
    const bool is_branch = cover.kind == Version::Kind::branch;
    if (!opened.is_used_up() || cover.kind > Version::Kind::snapshot ||
        cover.objects_end > objects_end / 2 || cover.traits.list.size() > most_listed_apps ||
        cover.traits.has(Traits::is_local) || (cover.traits.has(Traits::is_reset) && !is_branch)) {
        return malformed("version");
    }
    return cover;
}

std::string pack_node(const std::vector<Item>& items) {
    std::vector<Hash> links;
    for (const Item& item : items) {
        links.insert(links.end(), item.link ? 1 : 0, item.link.value_or(Hash{}));
    }
    Packer packer = start_object(Kind::node, links);
    packer.put(items.front().height);
    for (const Item& item : items) {
        packer.put(item.slot);
        if (item.height == 0) {
            packer.put<std::uint8_t>(item.link ? 1 : 0);
            packer.put_text(item.value);
        }
    }
    return std::move(packer.bytes);
}

Told<std::vector<Item>> unpack_node(std::string_view object) {
    Opened opened(Kind::node, object);
    Unpacker& body = opened.body;
    const auto height = body.take<std::uint8_t>();
    std::vector<Item> items;
    while (body.is_sound() && !body.rest().empty()) {
        Item item{body.take<Slot>(), height};
        if (height != 0 || body.take<std::uint8_t>() != 0) {
            item.link = opened.links.take<Hash>();
        }
        item.value = height == 0 ? body.take_text() : "";
        body.require(items.empty() || items.back().slot < item.slot);
        items.push_back(std::move(item));
    }
    if (!opened.is_used_up() || items.empty() || height >= most_height) {
        return malformed("node");
    }
    return items;
}

std::string pack_data(std::string_view bytes) {
    return start_object(Kind::data, {}).bytes.append(bytes);
}

Told<std::string_view> unpack_data(std::string_view object) {
    Opened opened(Kind::data, object);
    const std::string_view bytes = opened.body.take_bytes(opened.body.rest().size());
    return opened.is_used_up() ? Told<std::string_view>(bytes) : malformed("piece of a file");
}

std::string pack_chunk(const WholeChunk& chunk) {
    Packer packer;
    packer.put_text(bytes_of_all(chunk.shape));
    return chunk.bytes.size() <= most_inline_bytes ? packer.bytes + chunk.bytes : packer.bytes;
}

Told<WholeChunk> unpack_chunk(const Item& item, std::string_view linked) {
    Unpacker value(item.value);
    Unpacker shape(value.take_text());
    WholeChunk chunk{{}, std::string(item.link ? linked : value.rest())};
    while (!shape.rest().empty()) {
        chunk.shape.push_back(shape.take<WholeChunk::Part>());
    }
    if (!value.is_sound() || !shape.is_sound() || !chunk.is_possible() ||
        item.slot > last_chunk_of(item.slot.object)) {
        return malformed("piece of a file");
    }
    return chunk;
}

} // namespace store
