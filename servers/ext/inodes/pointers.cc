// The maps of ext2 and ext3: twelve pointers to blocks, and then one each to a tree of one, two and
// three levels. libext2fs would follow them once for each block, and its punch frees wrong ranges.
#include "servers/ext/store.h"

namespace ext {

// The pointers that lead to a block, as far as they are there.
struct Map::Chain {
    struct Step {
        __u32* pointer;
        Buffer* buffer; // null in the inode
    };

    std::array<Step, 4> steps;
    std::size_t length = 0;
    bool is_whole = false; // the last points to the block itself
    Block left = 0;        // from the block on: pointers beside the last, or else blocks of hole
};

Result<Map::Chain> Map::follow(Node& node, Block logical, bool extends) {
    Chain chain;
    if (logical < EXT2_NDIR_BLOCKS) {
        return Chain{
            {{{&node.inode.i_block[logical], nullptr}}}, 1, true, EXT2_NDIR_BLOCKS - logical};
    }
    const Block fan = store_.block_size / 4;
    Block index = logical - EXT2_NDIR_BLOCKS;
    Block reach = fan;
    unsigned top = EXT2_IND_BLOCK;
    for (; index >= reach; reach *= fan) {
        index -= reach;
        if (++top > EXT2_TIND_BLOCK) {
            chain.left = (fs::max_offset >> store_.block_bits) - logical;
            return chain;
        }
    }
    chain.steps[chain.length++] = {&node.inode.i_block[top], nullptr};
    for (; reach != 1; index %= reach) {
        const auto [pointer, holder] = chain.steps[chain.length - 1];
        chain.left = reach - index;
        if (*pointer == 0 && !extends) {
            return chain;
        }
        if (*pointer == 0) {
            if (holder != nullptr) {
                store_.blocks.change(*holder);
            }
            const Block made = TRY(store_.groups.take_one());
            *pointer = store_.blocks.make(made, Role::pointers, node.id()).number;
            count(node, 1);
        }
        Buffer* buffer = TRY(map_block(node, *pointer, Role::pointers));
        const auto is_it = [&](const Chain::Step& step) { return step.buffer == buffer; };
        if (std::ranges::any_of(std::span(chain.steps).first(chain.length), is_it)) {
            return store_.damage("indirect block", buffer->number, "points to itself");
        }
        buffer->role = Role::pointers;
        buffer->owner = node.id();
        reach /= fan;
        chain.steps[chain.length++] = {buffer->as<__u32>() + index / reach, buffer};
    }
    chain.is_whole = true;
    return chain;
}

Result<Run> Map::find_pointers(Node& node, Block logical) {
    const Chain chain = TRY(follow(node, logical, false));
    if (!chain.is_whole) {
        return Run{logical, chain.left};
    }
    const __u32* pointers = chain.steps[chain.length - 1].pointer;
    Run run{logical, 1, pointers[0]};
    while (run.count < chain.left &&
           pointers[run.count] == (run.is_hole() ? 0 : run.at + run.count)) {
        ++run.count;
    }
    return run;
}

Result<void> Map::add_pointers(Node& node, Run run) {
    node.latest = {};
    if (run.at + run.count > UINT32_MAX) {
        return fail(Error::no_space);
    }
    while (run.count != 0) {
        const Chain chain = TRY(follow(node, run.first, true));
        if (!chain.is_whole) {
            return fail(Error::file_too_large);
        }
        const auto [pointers, buffer] = chain.steps[chain.length - 1];
        if (buffer != nullptr) {
            store_.blocks.change(*buffer);
        }
        const Block count = std::min(run.count, chain.left);
        for (Block index = 0; index < count; ++index) {
            pointers[index] = run.at + index;
        }
        run = run.from(run.first + count);
    }
    return {};
}

// The run lies within one block of pointers. Those that are left empty are freed.
Result<void> Map::clear_pointers(Node& node, Run run) {
    node.latest = {};
    const Chain chain = TRY(follow(node, run.first, false));
    for (std::size_t index = chain.length; index-- != 0; run.count = 1) {
        const auto [pointers, buffer] = chain.steps[index];
        if (run.count != 0) {
            store_.inodes.change(node);
            if (buffer != nullptr) {
                store_.blocks.change(*buffer);
            }
            std::fill_n(pointers, run.count, 0);
        }
        // From the end, which is the last to be cleared.
        const auto* words = buffer != nullptr ? buffer->as<std::uint64_t>() : nullptr;
        std::size_t used = store_.block_size / 8;
        while (words != nullptr && used != 0 && words[used - 1] == 0) {
            --used;
        }
        if (used != 0) {
            break;
        }
        count(node, -1);
        TRY(store_.retire_block(buffer->number));
    }
    return {};
}

} // namespace ext
