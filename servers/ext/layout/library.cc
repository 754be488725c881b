#include "servers/ext/layout/library.h"

namespace ext {
namespace {

// The manager's `open` gets nothing but a name.
Channel* opening = nullptr;

Channel& channel_of(io_channel io) {
    return *static_cast<Channel*>(io->private_data);
}

errcode_t code_of(const Result<void>& result) {
    return result ? 0 : channel_failure;
}

// A negative count is in bytes.
std::size_t length_of(io_channel io, int count) {
    return count < 0 ? -count : static_cast<std::size_t>(count) * io->block_size;
}

template <typename Address>
errcode_t read_blocks(io_channel io, Address block, int count, void* data) {
    return code_of(channel_of(io).read(block * io->block_size,
                                       {static_cast<std::byte*>(data), length_of(io, count)}));
}

template <typename Address>
errcode_t write_blocks(io_channel io, Address block, int count, const void* data) {
    return code_of(channel_of(io).write(
        block * io->block_size, {static_cast<const std::byte*>(data), length_of(io, count)}));
}

errcode_t open_channel(const char* name, int flags, io_channel* io);

struct_io_manager manager{
    .magic = EXT2_ET_MAGIC_IO_MANAGER,
    .name = "the file below",
    .open = open_channel,
    .close = [](io_channel io) -> errcode_t {
        delete io;
        return 0;
    },
    .set_blksize = [](io_channel io, int size) -> errcode_t {
        io->block_size = size;
        return 0;
    },
    .read_blk = read_blocks,
    .write_blk = write_blocks,
    .flush = [](io_channel io) { return code_of(channel_of(io).flush()); },
    .read_blk64 = read_blocks,
    .write_blk64 = write_blocks,
    .zeroout =
        [](io_channel io, unsigned long long block, unsigned long long count) {
            return code_of(channel_of(io).clear(block * io->block_size, count * io->block_size));
        },
};

errcode_t open_channel(const char* /*name*/, int /*flags*/, io_channel* io) {
    *io = new struct_io_channel{.magic = EXT2_ET_MAGIC_IO_CHANNEL,
                                .manager = &manager,
                                .block_size = SUPERBLOCK_SIZE,
                                .refcount = 1,
                                .private_data = opening};
    return 0;
}

template <typename Make>
std::expected<Library, errcode_t> make_library(Channel& channel, Make make) {
    opening = &channel;
    ext2_filsys library = nullptr;
    if (const errcode_t code = make(&library); code != 0) {
        return std::unexpected(code);
    }
    return Library(library);
}

} // namespace

std::string explain(errcode_t code) {
    const error_table& table = et_ext2_error_table;
    if (code == channel_failure) {
        return "the device failed";
    }
    const bool is_own = code >= table.base && code < table.base + table.n_msgs;
    return is_own ? table.msgs[code - table.base] : std::strerror(static_cast<int>(code));
}

std::expected<Library, errcode_t> Channel::open_library() {
    constexpr int flags = EXT2_FLAG_RW | EXT2_FLAG_64BITS | EXT2_FLAG_FORCE | EXT2_FLAG_SKIP_MMP |
                          EXT2_FLAG_IGNORE_CSUM_ERRORS;
    Library library = TRY(make_library(*this, [](ext2_filsys* made) {
        return ext2fs_open2("volume", nullptr, flags, 0, 0, &manager, made);
    }));
    library->flags &= ~EXT2_FLAG_IGNORE_CSUM_ERRORS;
    return library;
}

std::expected<Library, errcode_t> Channel::start_library(Superblock& wishes) {
    return make_library(*this, [&](ext2_filsys* made) {
        return ext2fs_initialize("volume", EXT2_FLAG_64BITS, &wishes, &manager, made);
    });
}

} // namespace ext
