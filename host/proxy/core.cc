#include "host/proxy/core.h"

namespace proxy {

Core::Core(Settings& settings, Journal& journal, Watchers& watchers, Descriptor signals)
    : settings_(settings), journal_(journal),
      image_(std::move(settings.image), settings.image_path),
      backlog_(openers_, settings.predictable && settings.is_one_volume),
      appliance_(settings, image_, backlog_, readers_, journal),
      loop_(appliance_, parts(), watchers, std::move(signals)) {}

bool Core::boot() {
    std::optional<Result<>> found;
    tree_.start([&](const Result<>& started) { found = started; });
    loop_.run_until([&] { return found || loop_.was_signalled(); });
    if (!found) {
        appliance_.kill("interrupted");
        loop_.run_until([&] { return found.has_value(); });
    } else if (!*found && appliance_.is_running()) {
        journal_.report("cannot read a directory at the top of the stack: " +
                        describe(found->error()));
    }
    settings_.again.keep(appliance_.end_boot(settings_.memory));
    return found->has_value();
}

bool Core::stop() {
    appliance_.stop();
    loop_.run_until([this] { return !appliance_.is_running() && readers_.idle(); });
    appliance_.serve();
    return check_storage();
}

int Core::status(bool is_stored) const {
    return std::max(image_.is_spoiled() ? 0 : appliance_.status(),
                    is_stored ? 0 : Appliance::failed_status);
}

// Reports what went wrong on the host's side, and says whether nothing did.
bool Core::check_storage() {
    const Result<> flushed = image_.flush();
    if (!flushed) {
        journal_.report(describe_failure("flush", flushed.error()));
    }
    const auto misplacement = image_.misplacement();
    if (misplacement) {
        journal_.report(*misplacement);
    }
    if (backlog_.has_lost_pages) {
        journal_.report("what programs wrote through mappings may not all be stored");
    }
    return flushed && !misplacement && !backlog_.has_lost_pages && !image_.is_spoiled();
}

} // namespace proxy
