#include <set>

#include "apps/shell/commands/commands.h"
#include "apps/shell/interruption.h"
#include "apps/shell/text.h"
#include "apps/shell/tree.h"

namespace shell {
namespace {

constexpr char apparent_size = '\1'; // an option without a letter

class Usage {
public:
    Usage(Invocation& call, std::int64_t max_depth) : call_(call), max_depth_(max_depth) {}

    std::uint64_t walk(const Entry& entry, std::int64_t depth) {
        const auto status = entry.status();
        if (call_.output_failed() || !call_.check(status, "cannot access", entry.path())) {
            return 0;
        }
        const bool may_recur = call_.operands().size() > 1 || !has_one_name(*status);
        if (may_recur && !seen_.insert(identity_of(*status)).second) {
            return 0;
        }
        const bool is_apparent = call_.has('b') || call_.has(apparent_size);
        std::uint64_t bytes = is_apparent ? status->st_size : status->st_blocks * 512;
        if (is_directory(*status)) {
            auto directory = Directory::read(entry);
            if (!directory || directory->late_error != 0) {
                call_.fail("cannot read directory " + quoted(entry.path()),
                           directory ? directory->late_error : directory.error());
            }
            for (std::size_t index = 0; directory && index < directory->names.size(); ++index) {
                bytes += walk({*directory, directory->names[index]}, depth + 1);
            }
        }
        if (depth == 0 || (depth <= max_depth_ && (is_directory(*status) || call_.has('a')))) {
            print(bytes, entry.path());
        }
        return bytes;
    }

    void print(std::uint64_t bytes, const std::string& name) {
        const char choice = call_.last_of("bhkm");
        const std::uint64_t unit = choice == 'b' ? 1 : (choice == 'm' ? 1 << 20 : 1 << 10);
        const std::string size =
            choice == 'h' ? short_size(bytes) : std::to_string((bytes + unit - 1) / unit);
        if (!interruption::is_due()) { // else it is the size of only a part
            call_.print(size + "\t" + name + "\n");
        }
    }

private:
    Invocation& call_;
    std::int64_t max_depth_;
    std::set<Identity> seen_;
};

} // namespace

void commands::du(Invocation& call) {
    if (!call.parse_options("s=summarize a=all c=total h=human-readable k m b=bytes d:=max-depth "
                            "\1=apparent-size")) {
        return;
    }
    const auto depth = call.has('d') ? parse_size(*call.value('d')) : INT64_MAX;
    if (!depth) {
        call.misuse("invalid maximum depth " + cited(*call.value('d')));
    } else if (call.has('s') && call.has('a')) {
        call.misuse("cannot both summarize and show all entries");
    } else if (call.has('s') && call.has('d') && depth != 0) {
        call.misuse("summarizing conflicts with --max-depth=" + std::to_string(*depth));
    } else {
        Usage usage(call, call.has('s') ? 0 : *depth);
        std::uint64_t total = 0;
        for (const std::string& path : call.operands_or(".")) {
            total += usage.walk(Entry(path), 0);
        }
        if (call.has('c')) {
            usage.print(total, "total");
        }
    }
}

} // namespace shell
