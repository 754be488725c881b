#include "libfs/server/lockers.h"

namespace fs {

void Lockers::Discard::operator()(std::map<std::uint64_t, Handle>* opens) const {
    delete opens;
}

Result<void> Lockers::perform(const Handle& below, const Call& call) {
    if (opens_ == nullptr) {
        opens_.reset(new std::map<std::uint64_t, Handle>);
    }
    if (!opens_->contains(call.opener)) {
        auto again = below.open("", protocol::right_attributes, protocol::open_directory);
        if (!again && again.error() != Error::not_directory) {
            return fail(again.error());
        }
        opens_->emplace(call.opener, again ? std::move(again->handle) : Handle());
    }
    const Handle& own = opens_->at(call.opener);
    const Handle& holder = own.is_open() ? own : below;
    return holder.perform(call, holder);
}

void Lockers::opener_ended(const Handle& below, std::uint64_t opener) {
    if (opens_ == nullptr) {
        return;
    }
    if (const auto ended = opens_->extract(opener); ended && !ended.mapped().is_open()) {
        const protocol::LockRange all{protocol::lock_none, 0, ~std::uint64_t{0}};
        static_cast<void>(below.ask(call::Lock{all})); // or they have ended with the file below
    }
}

} // namespace fs
