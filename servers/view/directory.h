// An open directory of a view. These are the view's only objects: files are handed over.
#pragma once

#include "libfs/server/lockers.h"
#include "libfs/server/object.h"
#include "servers/view/name_space.h"

namespace view {

class Directory final : public fs::Object {
public:
    [[nodiscard]] static fs::Result<std::shared_ptr<fs::Object>>
    root_of(std::shared_ptr<NameSpace> space);

    Directory(std::shared_ptr<NameSpace> space, const Point* point, fs::Handle below,
              bool read_only)
        : space_(std::move(space)), point_(point), below_(std::move(below)), read_only_(read_only) {
    }

    fs::Result<fs::Attributes> attributes() override;
    fs::Result<fs::VolumeStatus> volume() override;
    fs::Result<void> flush() override;
    fs::Result<void> set_times(std::int64_t accessed, std::int64_t modified) override;

    fs::Result<fs::Opened> open(std::string_view path, fs::Rights rights,
                                std::uint64_t flags) override;
    fs::Result<fs::Found> lookup(std::string_view path) override;
    fs::Result<fs::Attributes> status(std::string_view path) override;
    fs::Result<void> list(std::uint64_t position, fs::Listing& listing) override;
    fs::Result<void> make_directory(std::string_view path) override;
    fs::Result<void> remove(std::string_view path, std::uint64_t kind) override;
    fs::Result<void> rename(std::string_view path, fs::Object& new_directory,
                            std::string_view new_path) override;
    fs::Result<fs::Entering> enter(std::string_view path, fs::Terms& terms) override;
    fs::Result<void> perform(fs::Call& call, fs::Object& new_directory) override;
    void opener_ended(std::uint64_t opener) override { lockers_.opener_ended(below_, opener); }

private:
    struct Target;

    [[nodiscard]] std::uint64_t flags_with(std::uint64_t own) const;
    [[nodiscard]] fs::Result<Target> vacancy(std::string_view path) const;
    [[nodiscard]] static fs::Result<void> check_move(const Target& from, const Target& to);
    [[nodiscard]] fs::Result<void> perform_here(fs::Call& call);

    [[nodiscard]] fs::Result<Target> locate(std::string_view path) const;
    [[nodiscard]] fs::Result<fs::Attributes> status_of(const Target& target) const;
    [[nodiscard]] fs::Result<void> list_below(std::uint64_t position, fs::Listing& listing) const;

    std::shared_ptr<NameSpace> space_;
    const Point* point_; // null if this is no mount point, and none lies beneath it
    std::shared_ptr<const Point> kept_ = Point::keep(point_);
    fs::Handle below_; // closed if the view made this directory up
    fs::Lockers lockers_;
    bool read_only_;
};

} // namespace view
