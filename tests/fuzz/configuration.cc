// What the guest reads of a stack file. An input's first byte chooses the parser.
#include <l4/types.h>

#include "libfs/common/letter_case.h"
#include "libfs/common/path.h"
#include "libfs/server/options.h"
#include "servers/access/pattern.h"
#include "servers/access/policy.h"
#include "servers/root/loading/bundle.h"
#include "servers/root/loading/elf.h"
#include "servers/root/loading/manifest.h"
#include "tests/fuzz/fuzz.h"

namespace fuzz {
namespace {

bool lies_in(std::string_view part, std::string_view whole) {
    return part.empty() || (part.begin() >= whole.begin() && part.end() <= whole.end());
}

void try_manifest(std::string_view text) {
    const auto manifest = root::parse_manifest(text);
    if (!manifest) {
        INVARIANT(is_printable(manifest.error().problem));
        return;
    }
    const auto check = [&](const root::TaskRecord& record, std::size_t servers_before) {
        INVARIANT(!record.name.empty() && lies_in(record.name, text) && !record.program.empty());
        for (const root::Dependency& below : record.on) {
            INVARIANT(below.server < servers_before && lies_in(below.path, text));
        }
    };
    for (std::size_t index = 0; index < manifest->servers.size(); ++index) {
        check(manifest->servers[index], index);
    }
    for (const root::TaskRecord& app : manifest->apps) {
        check(app, manifest->servers.size());
    }
}

void try_bundle(std::string_view archive) {
    for (const char* name : {"manifest", "program0", "folder/input"}) {
        INVARIANT(lies_in(root::find_member(archive, name).value_or(""), archive));
    }
}

void try_program(std::string_view head) {
    constexpr Offset file_size = 1 << 20;
    const auto program = root::parse_elf(head, file_size);
    if (!program) {
        INVARIANT(is_printable(program.error()));
        return;
    }
    Offset end = 0;
    for (const root::Segment& segment : program->segments) {
        INVARIANT(segment.pages.start >= end && task::layout::image.contains(segment.pages));
        INVARIANT(segment.bytes.start >= segment.pages.start &&
                  segment.bytes.end() <= segment.pages.end());
        INVARIANT(segment.file_offset <= file_size &&
                  segment.bytes.size <= file_size - segment.file_offset);
        INVARIANT((segment.rights & l4::rights::write) == 0 ||
                  (segment.rights & l4::rights::execute) == 0);
        end = segment.pages.end();
    }
}

// Every path of a rule, a mount or a request must pass this test before it is used.
bool is_plain(std::string_view path) {
    const std::string framed = "/" + std::string(path) + "/";
    const bool plain = path.empty() || !(framed.contains("//") || framed.contains("/./") ||
                                         framed.contains("/../"));
    INVARIANT(fs::is_plain_path(path) == plain);
    return plain;
}

void try_mount(std::string_view point, std::string_view path) {
    const std::string joined = fs::join_paths(point, path);
    INVARIANT(is_plain(joined) && fs::is_within(joined, point));
    INVARIANT(fs::relative_path(joined, point) == path);
    INVARIANT(fs::fold_case(fs::fold_case(joined)) == fs::fold_case(joined));
}

void try_rules(const fs::Options& options, std::string_view path) {
    std::vector<acl::Rule> rules;
    for (const std::string key : {"rules.0.", "rules.1.", "rules.2."}) {
        const std::string_view pattern = options.text(key + "path").value_or("");
        if (!is_plain(pattern)) {
            return;
        }
        if (acl::matches(pattern, path)) {
            INVARIANT(path.empty() || acl::may_match_beneath(pattern, fs::parent_path(path)));
            INVARIANT(fs::is_within(path, acl::literal_prefix(pattern)));
        }
        const std::int64_t allow = options.number(key + "allow", 0);
        rules.push_back({std::string(options.text(key + "app").value_or("*")),
                         std::string(pattern),
                         {(allow & 1) != 0, (allow & 2) != 0, options.flag(key + "only", false)}});
    }
    const acl::Policy policy(rules, "shell");
    const acl::Verdict verdict = policy.judge(path);
    INVARIANT(verdict.read >= policy.everywhere().read);
    INVARIANT(verdict.write >= policy.everywhere().write);
    // The way to a file that an app may use is never hidden from it.
    INVARIANT(policy.may_see(fs::parent_path(path)) || !(verdict.read || verdict.write));
}

// A server's keys, with a NUL behind each.
void try_options(std::string_view input) {
    const std::string text(input);
    std::vector<const char*> arguments{"server"};
    for (std::size_t at = 0; at < text.size(); at += std::strlen(&text[at]) + 1) {
        arguments.push_back(&text[at]);
    }
    const fs::Options options(static_cast<int>(arguments.size()), arguments.data());
    const std::string_view point = options.text("mounts.0.point").value_or("");
    const std::string_view path = options.text("mounts.0.path").value_or("");
    INVARIANT(lies_in(point, text) && lies_in(path, text));
    if (is_plain(point) && is_plain(path)) {
        try_mount(point, path);
        try_rules(options, path);
    }
}

} // namespace

void try_configuration(std::string_view input) {
    static constexpr std::array parsers{try_manifest, try_bundle, try_program, try_options};
    if (!input.empty()) {
        parsers[static_cast<unsigned char>(input[0]) % parsers.size()](input.substr(1));
    }
}

} // namespace fuzz
