// In place of newlib's, which is older than POSIX: it has no classes and no backslashes, and in
// newlib 3 it reports success when nothing matches.
#include <fnmatch.h>
#include <glob.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "libfs/client/posix/unix/listing.h"

namespace {

struct Search {
    int flags;
    int (*on_error)(const char*, int);
    std::vector<std::string> found;

    [[nodiscard]] bool has(int flag) const { return (flags & flag) != 0; }
    [[nodiscard]] bool is_escape(char byte) const { return byte == '\\' && !has(GLOB_NOESCAPE); }

    // The name that a part of the pattern spells, unless it has a wildcard.
    [[nodiscard]] std::optional<std::string> spelt(std::string_view part) const {
        std::string name;
        for (std::size_t at = 0; at < part.size(); ++at) {
            if (part[at] == '*' || part[at] == '?' || part[at] == '[') {
                return std::nullopt;
            }
            at += is_escape(part[at]) && at + 1 < part.size() ? 1 : 0;
            name += part[at];
        }
        return name;
    }

    void add(const std::string& path) {
        struct stat status{};
        if (lstat(path.c_str(), &status) == 0) {
            const bool gets_mark = has(GLOB_MARK) && !path.ends_with('/') &&
                                   stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
            found.push_back(gets_mark ? path + '/' : path);
        }
    }

    // Whether to go on. A path that leads to no directory is no error.
    [[nodiscard]] bool tolerates(const std::string& directory, int error) const {
        if (error == ENOTDIR || error == ENOENT) {
            return true;
        }
        return (on_error == nullptr || on_error(directory.c_str(), error) == 0) && !has(GLOB_ERR);
    }

    // Looks for `pattern` under `path`. False if an error ends the search.
    bool walk(std::string path, std::string_view pattern) {
        std::string part;
        for (;;) {
            for (; pattern.starts_with('/'); pattern.remove_prefix(1)) {
                path += '/';
            }
            if (pattern.empty()) {
                add(path);
                return true;
            }
            part = pattern.substr(0, pattern.find('/'));
            pattern.remove_prefix(part.size());
            const auto name = spelt(part);
            if (!name) {
                break;
            }
            path += *name;
        }
        const std::size_t last = path.find_last_not_of('/');
        const std::string directory =
            path.empty() ? "." : path.substr(0, last == std::string::npos ? 1 : last + 1);
        const auto names = posix::names_in(directory.c_str());
        if (!names) {
            return tolerates(directory, static_cast<int>(names.error().value));
        }
        const int rules =
            (has(GLOB_PERIOD) ? 0 : FNM_PERIOD) | (has(GLOB_NOESCAPE) ? FNM_NOESCAPE : 0);
        return std::ranges::all_of(*names, [&](const std::string& name) {
            return fnmatch(part.c_str(), name.c_str(), rules) != 0 || walk(path + name, pattern);
        });
    }

    // Where the first braces open, each comma of theirs, and where they close; or nothing.
    [[nodiscard]] std::vector<std::size_t> braces(std::string_view pattern) const {
        std::vector<std::size_t> marks;
        int depth = 0;
        for (std::size_t at = 0; has(GLOB_BRACE) && at < pattern.size(); ++at) {
            const char byte = pattern[at];
            if (is_escape(byte)) {
                ++at;
            } else if ((byte == '{' && depth++ == 0) || (byte == ',' && depth == 1)) {
                marks.push_back(at);
            } else if (byte == '}' && depth > 0 && --depth == 0) {
                marks.push_back(at);
                return marks;
            }
        }
        return {};
    }

    bool expand(const std::string& pattern) {
        const std::vector<std::size_t> marks = braces(pattern);
        for (std::size_t next = 1; next < marks.size(); ++next) {
            const std::size_t start = marks[next - 1] + 1;
            if (!expand(pattern.substr(0, marks.front()) +
                        pattern.substr(start, marks[next] - start) +
                        pattern.substr(marks.back() + 1))) {
                return false;
            }
        }
        return !marks.empty() || search(pattern);
    }

    bool search(std::string_view pattern) {
        std::string start;
        if (has(GLOB_TILDE) && (pattern == "~" || pattern.starts_with("~/"))) {
            const char* home = std::getenv("HOME");
            start = home != nullptr && *home != '\0' ? home : "/";
            pattern.remove_prefix(start == "/" && pattern != "~" ? 2 : 1);
        }
        const auto earlier = static_cast<std::ptrdiff_t>(found.size());
        const bool is_complete = walk(start, pattern);
        std::sort(found.begin() + earlier, found.end());
        return is_complete;
    }
};

bool append(glob_t& result, const std::vector<std::string>& paths) {
    const std::size_t slots = result.gl_offs + result.gl_pathc + paths.size() + 1;
    auto** list = static_cast<char**>(reallocarray(result.gl_pathv, slots, sizeof(char*)));
    if (list == nullptr) {
        return false;
    }
    const std::size_t kept = result.gl_pathv == nullptr ? 0 : result.gl_offs + result.gl_pathc;
    std::fill(list + kept, list + slots, nullptr);
    result.gl_pathv = list;
    return std::ranges::all_of(paths, [&](const std::string& path) {
        char* copy = strdup(path.c_str());
        list[result.gl_offs + result.gl_pathc] = copy;
        result.gl_pathc += copy != nullptr ? 1 : 0;
        return copy != nullptr;
    });
}

} // namespace

extern "C" {

int glob(const char* pattern, int flags, int (*on_error)(const char*, int), glob_t* result) {
    Search search{flags, on_error};
    if (!search.has(GLOB_APPEND)) {
        *result = {.gl_offs = search.has(GLOB_DOOFFS) ? result->gl_offs : 0};
    }
    const bool is_complete = search.expand(pattern);
    if (is_complete && search.found.empty() && search.has(GLOB_NOCHECK)) {
        search.found.emplace_back(pattern);
    }
    if (!append(*result, search.found)) {
        return GLOB_NOSPACE;
    }
    return !is_complete ? GLOB_ABORTED : search.found.empty() ? GLOB_NOMATCH : 0;
}

void globfree(glob_t* result) {
    for (; result->gl_pathc > 0; --result->gl_pathc) {
        std::free(result->gl_pathv[result->gl_offs + result->gl_pathc - 1]);
    }
    std::free(result->gl_pathv);
    result->gl_pathv = nullptr;
}
}
