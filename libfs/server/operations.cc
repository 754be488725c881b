#include "libfs/server/operations.h"

#include <task/memory.h>

#include <bit>

namespace fs {

Result<bool> AttributeOperations::ignores_case() {
    return (TRY(volume()).flags & protocol::volume_ignores_case) != 0;
}

Result<void> AttributeOperations::set_times(std::int64_t /*accessed*/, std::int64_t /*modified*/) {
    return fail(Error::not_supported);
}

Result<std::size_t> ByteOperations::read(Offset /*offset*/, Bytes /*buffer*/, Mode /*mode*/) {
    return fail(Error::not_supported);
}

Result<std::size_t> ByteOperations::write(Offset /*offset*/, ConstBytes /*data*/, Mode /*mode*/) {
    return fail(Error::read_only);
}

Result<void> ByteOperations::resize(Offset /*size*/) {
    return fail(Error::invalid_argument);
}

Result<Written> ByteOperations::append(ConstBytes data, Mode mode) {
    const Offset end = TRY(size());
    return Written{end, TRY(write(end, data, mode))};
}

Result<ConstBytes> ByteOperations::view(Offset offset, Bytes buffer, Mode mode) {
    return buffer.first(TRY(read(offset, buffer, mode)));
}

Result<void> ByteOperations::pin(Extent /*range*/) {
    return fail(Error::not_supported);
}

Result<void> ByteOperations::unpin(Extent /*range*/) {
    return fail(Error::not_supported);
}

Result<Shortcut> BypassOperations::shortcut(Rights /*right*/, Offset /*offset*/) {
    return Shortcut::none();
}

unsigned BypassOperations::block_bits() const {
    const auto address = reinterpret_cast<std::uintptr_t>(resident_.data());
    const unsigned aligned = std::countr_zero(address | task::max_fpage_size);
    return !resident_.empty() && aligned >= l4::page_bits ? aligned : 0;
}

Result<Bytes> BypassOperations::map(Extent block, bool /*writable*/) {
    return resident_.subspan(block.offset, block.length);
}

Result<Offset> BypassOperations::promise_room(Offset /*bytes*/) {
    return fail(Error::not_supported);
}

Result<Entering> NameOperations::enter(std::string_view /*path*/, Terms& /*terms*/) {
    return fail(Error::not_supported);
}

Result<Opened> NameOperations::open(std::string_view /*path*/, Rights /*rights*/,
                                    std::uint64_t /*flags*/) {
    return fail(Error::not_supported);
}

Result<Attributes> NameOperations::status(std::string_view path) {
    return TRY(lookup(path)).attributes;
}

Result<void> NameOperations::list(std::uint64_t /*position*/, Listing& /*listing*/) {
    return fail(Error::not_supported);
}

Result<void> NameOperations::make_directory(std::string_view /*path*/) {
    return fail(Error::read_only);
}

Result<void> NameOperations::remove(std::string_view /*path*/, std::uint64_t /*kind*/) {
    return fail(Error::read_only);
}

Result<void> NameOperations::rename(std::string_view /*path*/, Object& /*new_directory*/,
                                    std::string_view /*new_path*/) {
    return fail(Error::read_only);
}

} // namespace fs
