// Copies files and trees, for cp and for mv between volumes.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "apps/shell/invocation.h"
#include "apps/shell/tree.h"

namespace shell {

struct CopyRules {
    bool recursive = false;
    bool follows_operands = false;
    bool follows_all = false;
    bool keeps_attributes = false; // modes, owners and times
    bool keeps_hard_links = false;
    bool keeps_extended = false;
};

// One serves a whole command, so that hard links between its operands are kept too.
class Copier {
public:
    Copier(Invocation& call, const CopyRules& rules) : call_(call), rules_(rules) {}

    [[nodiscard]] const CopyRules& rules() const { return rules_; }

    // True if every name, byte and extended attribute has arrived. A mode, an owner or a hard link
    // that the target can't store fails the command, but not this. Messages call `to` by `shown`.
    [[nodiscard]] bool copy(const std::string& from, const std::string& to,
                            const std::string& shown);

    // The last copy has now got the name that it was shown by, or has been removed.
    void note_renamed();
    void note_removed();

private:
    struct FirstCopy {
        std::string path;
        unsigned names_left;
    };

    bool copy_entry(const Entry& from, const std::string& to, bool is_new);
    bool copy_directory(const Entry& from, const FileStatus& source, const std::string& to,
                        bool exists);
    bool copy_file(const Entry& from, const FileStatus& source, const std::string& to,
                   const OrErrno<FileStatus>& target);
    bool copy_bytes(const Entry& from, int input, const std::string& to, int output, off_t length);
    bool copy_around_holes(const Entry& from, int input, const std::string& to, int output);
    bool copy_node(const Entry& from, const FileStatus& source, const std::string& to);
    bool link_to_first(const FileStatus& source, const std::string& to);
    bool keep_extended(const Entry& from, const std::string& to, bool is_link);
    bool keep_attributes(const FileStatus& source, const std::string& to);

    [[nodiscard]] bool follows(const Entry& from) const {
        return from.is_operand() ? rules_.follows_operands : rules_.follows_all;
    }
    [[nodiscard]] std::string shown(const std::string& to) const;

    Invocation& call_;
    CopyRules rules_;
    std::string top_path_;
    std::string top_shown_;
    std::optional<FileStatus> top_;        // the first directory that was copied to
    std::vector<Identity> ancestors_;      // of what is being copied
    std::map<Identity, FirstCopy> firsts_; // of files that have more names
    std::set<Identity> new_firsts_;        // those of them that the last copy made
    std::set<Identity> linked_copies_;     // the copies that later names are to be linked to
};

// Whether `from` may take the place of `to`, which exists. Says why not.
bool may_replace(Invocation& call, const std::string& from, const FileStatus& source,
                 const std::string& to, const FileStatus& target);

} // namespace shell
