#include "libfs/server/object.h"

#include <task/memory.h>
#include <task/task.h>

#include <bit>

namespace fs {

std::uint64_t first_identity() {
    return task::slot_of(task::main_thread().raw) << protocol::identity_bits;
}

Result<void> Object::set_times(std::int64_t /*accessed*/, std::int64_t /*modified*/) {
    return fail(Error::not_supported);
}

Result<void> Object::set_attributes(std::uint64_t /*mask*/, const Attributes& /*values*/) {
    return fail(Error::not_supported);
}

Result<std::size_t> Object::read(Offset /*offset*/, Bytes /*buffer*/, Mode /*mode*/) {
    return fail(Error::not_supported);
}

Result<std::size_t> Object::write(Offset /*offset*/, ConstBytes /*data*/, Mode /*mode*/) {
    return fail(Error::read_only);
}

Result<void> Object::resize(Offset /*size*/) {
    return fail(Error::invalid_argument);
}

Result<ConstBytes> Object::view(Offset offset, Bytes buffer, Mode mode) {
    return buffer.first(TRY(read(offset, buffer, mode)));
}

Result<bool> Object::ignores_case() {
    return (TRY(volume()).flags & protocol::volume_ignores_case) != 0;
}

unsigned Object::block_bits() const {
    const auto address = reinterpret_cast<std::uintptr_t>(resident_.data());
    const unsigned aligned = std::countr_zero(address | task::max_fpage_size);
    return !resident_.empty() && aligned >= l4::page_bits ? aligned : 0;
}

Result<Bytes> Object::map(Extent block, bool /*writable*/) {
    return resident_.subspan(block.offset, block.length);
}

Result<void> Object::pin(Extent /*range*/) {
    return fail(Error::not_supported);
}

Result<void> Object::unpin(Extent /*range*/) {
    return fail(Error::not_supported);
}

// A stack's servers never change, so a claim is never given up. A restarted owner repeats its own.
Result<void> Object::claim(const Claim& claim) {
    static std::vector<std::pair<std::uint64_t, Claim>> claims; // with the file's identity
    const std::uint64_t identity = TRY(attributes()).identity;
    std::erase_if(claims, [&](const auto& old) {
        return old.first == identity && old.second.owner == claim.owner;
    });
    for (const auto& [file, other] : claims) {
        if (file == identity && (other.writes || claim.writes) &&
            other.range.offset < claim.range.offset + claim.range.length &&
            claim.range.offset < other.range.offset + other.range.length) {
            return fail(Error::busy);
        }
    }
    claims.emplace_back(identity, claim);
    return {};
}

Result<Offset> Object::size() {
    return TRY(attributes()).size;
}

Result<Written> Object::append(ConstBytes data, Mode mode) {
    const Offset end = TRY(size());
    return Written{end, TRY(write(end, data, mode))};
}

Result<Shortcut> Object::shortcut(Rights /*right*/, Offset /*offset*/) {
    return Shortcut::none();
}

Result<Opened> Object::open(std::string_view /*path*/, Rights /*rights*/, std::uint64_t /*flags*/) {
    return fail(Error::not_supported);
}

Result<Found> Object::lookup(std::string_view path) {
    if (!path.empty()) {
        return fail(Error::not_found);
    }
    return Found{TRY(attributes()), {}};
}

Result<Attributes> Object::status(std::string_view path) {
    return TRY(lookup(path)).attributes;
}

Result<void> Object::list(std::uint64_t /*position*/, Listing& /*listing*/) {
    return fail(Error::not_supported);
}

Result<void> Object::make_directory(std::string_view /*path*/) {
    return fail(Error::read_only);
}

Result<void> Object::remove(std::string_view /*path*/, std::uint64_t /*kind*/) {
    return fail(Error::read_only);
}

Result<void> Object::rename(std::string_view /*path*/, Object& /*new_directory*/,
                            std::string_view /*new_path*/) {
    return fail(Error::read_only);
}

void Object::revoke_routes() {
    if (routes_.revoke_data_routes()) {
        note_written();
    }
}

void Object::collect_written() {
    if (!routes_.empty() && routes_.collect_written()) {
        note_written();
    }
}

} // namespace fs
