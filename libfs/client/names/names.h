// The operations on names, by the shortest way that there is: from what this task already knows of
// a directory, or else by a directory route, or else through the handle's base server.
//
// Each means what the Handle's operation of that name does. A `directory` that is not root(), nor
// was opened through it, always gets the last way.
#pragma once

#include "libfs/client/names/known_directory.h"
#include "libfs/client/transfers/file_tray.h"

namespace fs {

class Names {
public:
    [[nodiscard]] static Result<Attributes> status(const Handle& directory, std::string_view path);

    // `file` was never open, and `tray` is prepared. The file gets right_read too where a route
    // shows that to be allowed, since no page can be mapped for writing alone.
    [[nodiscard]] static Result<Attributes> open(Handle& file, FileTray& tray,
                                                 const Handle& directory, std::string_view path,
                                                 Rights rights, std::uint64_t flags);
    [[nodiscard]] static Result<void> make_directory(const Handle& directory,
                                                     std::string_view path);
    [[nodiscard]] static Result<void> remove(const Handle& directory, std::string_view path,
                                             std::uint64_t kind);
    [[nodiscard]] static Result<void> rename(const Handle& directory, std::string_view path,
                                             const Handle& new_directory,
                                             std::string_view new_path);

    // Says whether the directory is known to end with these entries.
    [[nodiscard]] static Result<bool> list(const Handle& directory, std::uint64_t position,
                                           Listing& listing);
    // The identity of the directory above, or 0 if that may not be looked at.
    [[nodiscard]] static std::uint64_t parent_of(const Handle& directory);

private:
    friend class MarkedOpen;

    // How often a directory's path has come up of late.
    struct Sighting {
        std::uint32_t hash = 0;
        std::uint32_t count = 0;
    };
    enum class Urge : std::uint8_t { if_often, now };

    Names() = default;
    // Never destroyed, since exit handlers may still use files.
    [[gnu::always_inline]] static Names& own() {
        static Names* names = nullptr;
        if (names == nullptr) [[unlikely]] {
            alignas(Names) static std::array<std::byte, sizeof(Names)> room;
            names = new (room.data()) Names;
        }
        return *names;
    }

    KnownDirectory* known(std::string_view path, Urge urge);
    KnownDirectory* known(const Handle& directory, Urge urge);
    KnownDirectory* known_parent(const Handle& directory, std::string_view& path);
    KnownDirectory* watch(std::string_view path, std::uint32_t hash);
    void drop(const KnownDirectory* directory);
    void stay_in_bounds();

    Way way_to(const Handle& directory, std::string_view path);
    Result<bool> may_repeat(const Handle& directory, std::string_view path, Error error,
                            Anchor::Attempt& attempt);
    void note_failure(const Handle& directory, std::string_view path, Error error);
    template <typename ByRoute, typename ByBase>
    auto call(const Handle& directory, std::string_view path, Rights rights, std::uint64_t uses,
              Token token, ByRoute by_route, ByBase by_base);

    const Handle& root_ = root();
    Subtrees subtrees_{root_.anchor_};
    KnownDirectory* latest_ = nullptr;
    // A directory lies at its path's hash, or beside that, and has the counter of that number.
    std::array<std::unique_ptr<KnownDirectory>, protocol::max_counters> known_;
    std::array<Sighting, 8> sightings_;
};

} // namespace fs
