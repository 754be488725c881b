// The search goes from the surest to the least sure, so that a false find never takes a cluster
// from a true one: the tree that any system would show, hidden entries, lost directories, files
// whose chains don't fit, and last the chains that nothing names. No cluster is read as a
// directory's more than twice.
#include "libfs/volume/dos/claims.h"

namespace dos {
namespace {

using Look = Remains::Look;
using Standing = Record::Standing;

std::string numbered(std::string_view stem, std::size_t number, std::size_t digits,
                     std::string_view end = {}) {
    const std::string text = std::to_string(number);
    return std::string(stem)
        .append(digits - std::min(digits, text.size()), '0')
        .append(text)
        .append(end);
}

class Search {
public:
    using enum ClusterMarks::Mark;

    Search(volume::Mount& mount, const Remains::Outline& outline, Remains& remains, Finds& finds)
        : mount_(mount), outline_(outline), heap_(outline.heap), remains_(remains), finds_(finds),
          memory_(mount.environment.free_memory() / 4 * 3), marks_(heap_),
          claims_(outline, remains, marks_) {}

    std::expected<Outcome, std::string> run() {
        directories_.push_back(&finds_.add(nullptr, outline_.root));
        read_directories();
        plain_finds_ = finds_.all().size();
        mark_taken();
        admit_doubtful();
        read_lost_directories();
        settle_claims();
        if (is_out_of_memory()) {
            return std::unexpected("the volume has too many files to salvage in this much memory; "
                                   "--memory gives more");
        }
        add_guesses();
        add_lost_chains();
        const auto is_damaged = [](const Find& find) { return find.trouble >= Trouble::broken; };
        const std::size_t damaged = std::ranges::count_if(finds_.all(), is_damaged);
        const std::size_t directories = std::ranges::count_if(
            finds_.all(), [&](const Find& find) { return !find.is_file() && is_damaged(find); });
        tell(damaged - directories, directories);
        return Outcome{heap_.clusters - std::min(heap_.clusters, taken_),
                       directories + lost_ + left_out_ != 0};
    }

private:
    struct Followed {
        Chain chain;
        bool is_whole = false;
    };

    [[nodiscard]] bool is_out_of_memory() const {
        return finds_.weight() + marks_.weight() + claims_.weight() + lost_weight_ > memory_;
    }
    [[nodiscard]] bool is_plain(const Find& find) const {
        return find.number <= plain_finds_ && find.record.standing != Standing::hidden;
    }
    // The mark for what is claimed now.
    [[nodiscard]] unsigned rank() const { return plain_finds_ == SIZE_MAX ? plain : 0; }
    [[nodiscard]] bool is_present(Cluster cluster) const {
        return heap_.offset_of(cluster) < mount_.device.size();
    }
    [[nodiscard]] bool is_unread(Cluster cluster) const {
        return heap_.holds(cluster) && !marks_.has(cluster, visited | claimed);
    }
    bool has_entries(Cluster cluster) { return remains_.look_at(cluster) <= Look::entries; }

    // ---- Directories

    // Whether the cluster's last slot is in use, so that its directory may go on.
    bool is_full(Cluster cluster) {
        std::array<std::byte, atom_size> atom{};
        read_or_zero(mount_.device, heap_.offset_of(cluster + 1) - atom_size, atom);
        return atom[atom_size - slot_size] != std::byte{};
    }

    // A directory has no size to check a link by, but its clusters can be told by their look.
    Cluster next_of_directory(Cluster cluster, bool is_lost) {
        const std::array links{remains_.link(claims_.better_table(), cluster),
                               remains_.link(claims_.worse_table(), cluster)};
        if (links[0] == links[1] && links[0] != Cluster::none) {
            return links[0];
        }
        const Cluster neighbour = cluster + 1;
        const bool may_adjoin = is_lost && heap_.holds(neighbour) && marks_.is_lost(neighbour);
        for (const Cluster next : {links[0], links[1], may_adjoin ? neighbour : Cluster::none}) {
            if (is_unread(next) && remains_.look_at(next) == Look::entries && is_full(cluster)) {
                return next;
            }
        }
        return links[1] == Remains::end_mark || links[0] == Cluster::none ? links[1] : links[0];
    }

    // Gives the marks `claim` to those of its clusters that look like a directory's.
    Followed follow_directory(const Record& record, bool is_lost, unsigned claim) {
        const Offset most = outline_.max_directory_size;
        const std::uint32_t limit =
            heap_.clusters_for(record.size != 0 ? std::min(record.size, most) : most);
        Followed followed;
        bool has_strayed = false;
        for (Cluster cluster = record.first; is_unread(cluster);) {
            const Look look = remains_.look_at(cluster);
            if (look == Look::directory_start && !followed.chain.empty()) {
                break;
            }
            has_strayed = look == Look::other || (has_strayed && look == Look::blank);
            marks_.set(cluster, visited | (has_strayed ? 0 : claim));
            followed.chain.append({cluster, 1});
            cluster = record.is_contiguous ? cluster + 1 : next_of_directory(cluster, is_lost);
            if (followed.chain.clusters() == limit || cluster == Remains::end_mark) {
                followed.is_whole = record.size == 0 || followed.chain.clusters() == limit;
                break;
            }
        }
        return followed;
    }

    void read_directory(Find& directory) {
        if (directory.record.is_contiguous && directory.record.size == 0) {
            return;
        }
        const Cluster first = directory.record.first;
        const bool is_root = directory.parent() == nullptr;
        const bool is_lost = !is_root && directory.parent() == found_;
        Followed followed = follow_directory(directory.record, is_lost, claimed | firm | rank());
        if (followed.chain.empty() && !is_root) {
            directory.trouble = heap_.holds(first) ? Trouble::crossed : Trouble::lost_entries;
            if (heap_.holds(first) && is_plain(directory)) {
                marks_.set(first, disputed);
            }
            return;
        }
        const bool is_intact = remains_.scan(followed.chain, [&](Record record) {
            if (!is_out_of_memory()) {
                record.size = std::min(record.size, fs::max_offset - 1);
                note(finds_.add(&directory, std::move(record)));
            }
        });
        if (!is_intact || !(followed.is_whole || followed.chain.empty() || is_lost)) {
            directory.trouble = Trouble::lost_entries;
        } else if (directory.record.size != 0) {
            lost_weight_ += 4 * sizeof(Run) * followed.chain.runs();
            directory.chain = std::move(followed.chain);
        }
    }

    void note(Find& find) {
        const Record& record = find.record;
        if (record.standing == Standing::hidden || record.standing == Standing::leaving) {
            doubtful_.push_back(&find);
            return;
        }
        if (heap_.holds(record.first) && (record.is_directory || record.size != 0)) {
            marks_.set(record.first, rank());
        }
        admit(find);
    }

    void admit(Find& find) {
        if (find.record.standing != Standing::unlisted) {
            finds_.show(find);
        }
        (find.is_directory() ? directories_ : files_).push_back(&find);
    }

    // Nearer the root first, so that a false entry deep down doesn't carry off a whole subtree.
    void read_directories() {
        while (!directories_.empty() && !is_out_of_memory()) {
            for (Find* directory : std::exchange(directories_, {})) {
                read_directory(*directory);
            }
        }
        for (Find* file : std::exchange(files_, {})) {
            if (!is_out_of_memory() && !claims_.claim_firmly(*file, rank())) {
                misfits_.push_back(file);
            }
        }
    }

    // ---- Entries that other systems wouldn't show

    // Old bytes may name any cluster. An entry shows that it is more by having clusters to itself.
    bool has_own_clusters(const Record& record) {
        if (!is_unread(record.first) || marks_.has(record.first, plain) ||
            !(marks_.has(record.first, taken) ||
              (outline_.has_second_table && claims_.link(record.first) != Cluster::none))) {
            return false;
        }
        return record.is_directory ? has_entries(record.first)
                                   : record.size != 0 && claims_.could_claim(record);
    }

    void admit_doubtful() {
        while (!doubtful_.empty()) {
            const std::vector<Find*> batch = std::exchange(doubtful_, {});
            for (const Find* find : batch) {
                Trouble& trouble = find->home().trouble;
                if (trouble == Trouble::none && find->record.standing == Standing::hidden &&
                    has_own_clusters(find->record)) {
                    trouble = Trouble::lost_entries;
                }
            }
            for (Find* find : batch) {
                const Record& record = find->record;
                const bool is_leaving = record.standing == Standing::leaving;
                const bool is_empty = find->is_file() && record.size == 0;
                const bool is_anothers =
                    heap_.holds(record.first) &&
                    marks_.has(record.first, is_leaving ? plain | claimed : plain);
                if (!is_anothers &&
                    (is_leaving || is_empty || find->home().trouble != Trouble::none)) {
                    admit(*find);
                }
            }
            read_directories();
        }
    }

    // ---- What nothing names

    // The worse table may be garbage, so it counts only where it has neighbours in a row.
    void mark_taken() {
        const auto take = [this](Cluster cluster) {
            taken_ += marks_.has(cluster, taken) ? 0 : 1;
            marks_.set(cluster, taken);
        };
        for (unsigned table = 0; table <= (outline_.has_second_table ? 1 : 0); ++table) {
            for (Cluster cluster = remains_.next_taken(table, Cluster::first);
                 heap_.holds(cluster) && !is_out_of_memory();
                 cluster = remains_.next_taken(table, cluster + 1)) {
                if (table == claims_.better_table()) {
                    take(cluster);
                } else if (!marks_.has(cluster, claimed) &&
                           remains_.link(table, cluster) == cluster + 1) {
                    take(cluster);
                    take(cluster + 1);
                }
            }
        }
    }

    void mark_linked() {
        marks_.for_each_lost([this](Cluster cluster) { marks_.clear(cluster, linked); });
        marks_.for_each_lost([this](Cluster cluster) {
            if (const Cluster next = claims_.link(cluster);
                heap_.holds(next) && marks_.is_lost(next)) {
                marks_.set(next, linked);
            }
        });
    }

    // A volume that Windows has checked may have the directory already.
    Find& found_directory() {
        for (std::size_t number = 0; found_ == nullptr; ++number) {
            Record record = nameless(Cluster::none, true);
            record.name = numbered("FOUND.", number, 3);
            if (Find* there = finds_.child(finds_.root(), record.name); there == nullptr) {
                finds_.show(*(found_ = &finds_.add(&finds_.root(), std::move(record))));
            } else if (there->is_directory()) {
                found_ = there;
            }
        }
        return *found_;
    }

    [[nodiscard]] Record nameless(Cluster first, bool is_directory) const {
        const Record& root = outline_.root;
        return {.modified = root.modified,
                .accessed = root.accessed,
                .created = root.created,
                .first = first,
                .is_directory = is_directory};
    }

    Find& add_lost(Cluster first, bool is_directory) {
        Find& home = found_directory();
        Record record = nameless(first, is_directory);
        do {
            record.name = is_directory ? numbered("DIR", directory_numbers_++, 4, ".CHK")
                                       : numbered("FILE", file_numbers_++, 4, ".CHK");
        } while (finds_.child(home, record.name) != nullptr);
        Find& find = finds_.add(&home, std::move(record));
        finds_.show(find);
        ++lost_;
        return find;
    }

    // The hole that took a directory's entry may have taken its first clusters too. Gives the first
    // of a lost chain that isn't blank. It gives up soon, since a rescued image may have gigabytes
    // of zeros in lost files.
    Cluster pass_blanks(Cluster cluster, std::vector<Chain>& peeked) {
        constexpr std::uint32_t most = 4;
        Chain blanks;
        while (is_unread(cluster) && marks_.is_lost(cluster) &&
               heap_.holds(claims_.link(cluster)) && blanks.clusters() < most &&
               remains_.look_at(cluster) == Look::blank) {
            marks_.set(cluster, visited);
            blanks.append({cluster, 1});
            cluster = claims_.link(cluster);
        }
        if (!blanks.empty()) {
            lost_weight_ += 4 * sizeof(Chain) * blanks.runs();
            peeked.push_back(std::move(blanks));
        }
        return is_unread(cluster) && marks_.is_lost(cluster) ? cluster : Cluster::none;
    }

    // Says whether the lost cluster starts a directory, and marks the subdirectories of that.
    bool peek_into(Cluster first, std::vector<Chain>& peeked) {
        if (first == Cluster::none || marks_.has(first, plain) || !has_entries(first)) {
            return false;
        }
        bool any = remains_.look_at(first) == Look::directory_start;
        peeked.push_back(follow_directory({.first = first}, true, 0).chain);
        lost_weight_ += 4 * sizeof(Chain) * peeked.back().runs();
        remains_.scan(peeked.back(), [&](const Record& record) {
            any = true;
            // Its files need no look.
            if (!record.is_directory && record.standing == Standing::plain && record.size != 0 &&
                heap_.holds(record.first) && marks_.is_lost(record.first)) {
                marks_.set(record.first, linked);
            }
            std::uint64_t left = record.is_contiguous ? claims_.needed_by(record) : 1;
            for (Cluster cluster = record.first;
                 record.is_directory && left-- != 0 && heap_.holds(cluster) &&
                 marks_.is_lost(cluster) && !marks_.has(cluster, named);
                 cluster = cluster + 1) {
                marks_.set(cluster, named);
            }
        });
        return any;
    }

    // Those that another lost directory names keep their names, unless they only name each other.
    void read_lost_directories() {
        mark_linked();
        std::vector<Cluster> starts;
        std::vector<Chain> peeked;
        marks_.for_each_lost([&](Cluster cluster) {
            if (marks_.has(cluster, linked | plain) || !is_present(cluster) || is_out_of_memory()) {
                return;
            }
            if (const Cluster first = pass_blanks(cluster, peeked); peek_into(first, peeked)) {
                starts.push_back(first);
            }
        });
        for (const Chain& chain : peeked) {
            chain.for_each_cluster([this](Cluster cluster) { marks_.clear(cluster, visited); });
        }
        for (const unsigned passed_over : {unsigned{named}, 0U}) {
            for (const Cluster first : starts) {
                if (is_unread(first) && !marks_.has(first, passed_over) && !is_out_of_memory()) {
                    directories_.push_back(&add_lost(first, true));
                    read_directories();
                    admit_doubtful();
                }
            }
        }
    }

    // A chain that one table had running into another file may be the only one left by now.
    void settle_claims() {
        std::erase_if(misfits_, [this](Find* file) { return claims_.claim_firmly(*file, 0); });
        for (Find* file : misfits_) {
            if (!is_out_of_memory()) {
                claims_.claim_rest(*file, is_plain(*file));
            }
        }
        claims_.mark_overlaps();
        for (Find& find : finds_.all()) {
            const Record& record = find.record;
            if (find.is_file()) {
                claims_.yield(find);
                if (present(find.chain) <
                    std::min({record.size, record.valid,
                              Offset{find.chain.clusters()} * heap_.cluster_size})) {
                    find.trouble = Trouble::cut_off;
                } else if (record.ends_in_doubt && !find.chain.empty()) {
                    find.trouble = Trouble::bad_entry;
                }
            } else if (heap_.holds(record.first) && marks_.has(record.first, disputed) &&
                       find.parent() != nullptr) {
                find.trouble = Trouble::crossed;
            }
        }
    }

    [[nodiscard]] Offset present(const Chain& chain) const {
        return bytes_present(mount_.device, heap_, chain);
    }

    void add_guess(Find& file, Chain chain, Offset size) {
        Record record = file.record;
        record.name += ".guess";
        record.size = std::min(size, present(chain));
        record.valid = record.may_hold_more ? fs::max_offset : record.valid;
        if (std::min(record.size, record.valid) >
            std::min(present(file.chain), file.record.valid)) {
            Find& guess = finds_.add(&found_directory(), std::move(record));
            guess.chain = std::move(chain);
            finds_.show(guess);
            file.guess = &guess;
            ++guesses_;
        }
    }

    void add_guesses() {
        for (std::size_t index = 0, end = finds_.all().size(); index < end && !is_out_of_memory();
             ++index) {
            Find& file = finds_.all()[index];
            if (!file.is_file() || file.record.standing == Standing::unlisted) {
                continue;
            }
            if (file.chain.clusters() < claims_.needed_by(file.record) ||
                (file.record.may_hold_more && file.record.valid < file.record.size)) {
                add_guess(file, claims_.guess(file), file.record.size);
            } else if (file.trouble == Trouble::overlong) {
                tails_[claims_.link(file.chain.last())] = &file;
            }
        }
    }

    // Clusters without links, as exFAT's files have them, go with their neighbours.
    Chain claim_lost(Cluster cluster) {
        Chain chain;
        while (heap_.holds(cluster) && marks_.is_lost(cluster)) {
            marks_.set(cluster, claimed);
            chain.append({cluster, 1});
            const Cluster next = claims_.link(cluster);
            const bool is_stale = outline_.has_stale_links && !marks_.has(cluster, linked) &&
                                  !(heap_.holds(next) && marks_.is_lost(next));
            const bool adjoins = (next == Cluster::none || is_stale) && heap_.holds(cluster + 1) &&
                                 !marks_.has(cluster + 1, linked);
            cluster = adjoins ? cluster + 1 : next;
        }
        return chain;
    }

    // A recording whose size was last stored long before the cut goes on in such a chain.
    void add_lost_chain(Chain chain) {
        if (present(chain) == 0) {
            return;
        }
        if (is_out_of_memory()) {
            ++left_out_;
            return;
        }
        lost_weight_ += 8 * sizeof(Run) * chain.runs();
        if (const auto tail = tails_.find(chain.first()); tail != tails_.end()) {
            Find& file = *tail->second;
            Chain joined = Claims::start_of(file.chain, file.chain.clusters());
            for (std::size_t index = 0; index < chain.runs(); ++index) {
                joined.append(chain.run(index));
            }
            add_guess(file, std::move(joined), fs::max_offset);
        }
        Find& find = add_lost(chain.first(), false);
        find.record.size = Offset{chain.clusters()} * heap_.cluster_size;
        find.trouble = present(chain) < find.record.size ? Trouble::cut_off : Trouble::none;
        find.chain = std::move(chain);
    }

    // Each from its start, and then the loops, which have none.
    void add_lost_chains() {
        // Rubbish behind a sound directory's end doesn't look like its own, but is no lost file.
        for (const Find& find : finds_.all()) {
            if (find.is_directory()) {
                find.chain.for_each_cluster(
                    [this](Cluster cluster) { marks_.set(cluster, claimed); });
            }
        }
        mark_linked();
        for (const unsigned passed_over : {unsigned{linked}, 0U}) {
            marks_.for_each_lost([&](Cluster cluster) {
                if (!marks_.has(cluster, passed_over)) {
                    add_lost_chain(claim_lost(cluster));
                }
            });
        }
    }

    void tell(std::size_t files, std::size_t directories) {
        std::string text;
        const auto count = [&text](const std::string& what, std::size_t number) {
            text += number != 0 ? "; " + what + ": " + std::to_string(number) : "";
        };
        const std::string where = found_ != nullptr ? " in /" + found_->record.name : "";
        text += claims_.first_table_failed() ? "; the second table stands in for the first" : "";
        count("files that can't be read in full", files);
        count("damaged directories", directories);
        count("lost chains and directories" + where, lost_);
        count("guesses" + where, guesses_);
        count("lost chains that are left out, unless --memory gives more", left_out_);
        if (!text.empty()) {
            mount_.environment.warn("the volume is salvaged" + text);
        }
    }

    volume::Mount& mount_;
    const Remains::Outline& outline_;
    const Heap& heap_;
    Remains& remains_;
    Finds& finds_;
    const std::size_t memory_;
    ClusterMarks marks_;
    Claims claims_;

    std::vector<Find*> directories_; // to be read
    std::vector<Find*> files_;       // to claim their clusters
    std::vector<Find*> misfits_;     // which couldn't do so firmly
    std::vector<Find*> doubtful_;
    std::map<Cluster, Find*> tails_; // where chains go on beyond these files' sizes
    std::size_t plain_finds_ = SIZE_MAX;
    Find* found_ = nullptr;
    std::size_t file_numbers_ = 0;
    std::size_t directory_numbers_ = 0;
    std::size_t lost_weight_ = 0;
    std::size_t lost_ = 0;
    std::size_t guesses_ = 0;
    std::size_t left_out_ = 0;
    std::uint32_t taken_ = 0;
};

} // namespace

std::expected<Outcome, std::string> search(volume::Mount& mount, const Remains::Outline& outline,
                                           Remains& remains, Finds& finds) {
    return Search(mount, outline, remains, finds).run();
}

} // namespace dos
