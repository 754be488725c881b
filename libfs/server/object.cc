#include "libfs/server/object.h"

#include <task/task.h>

#include "libfs/common/letter_case.h"
#include "libfs/server/claims.h"

namespace fs {

std::uint64_t first_identity() {
    return task::slot_of(task::main_thread().raw) << protocol::identity_bits;
}

Result<void> Object::perform(Call& call, Object& /*new_directory*/) {
    if (auto* features = call.as<call::Features>()) {
        features->flags = TRY(ignores_case()) ? protocol::volume_ignores_case : 0;
    } else if (auto* spell = call.as<call::Spell>()) {
        spell->key = TRY(ignores_case()) ? fold_case(call.path) : call.path;
    } else {
        return call.refusal();
    }
    return {};
}

Result<Offset> Object::size() {
    return TRY(attributes()).size;
}

// A stack's servers never change, so a mount's claim stays. A restarted owner repeats its own.
Result<void> Object::claim(const Claim& claim) {
    return enter_claim(TRY(attributes()).identity, claim);
}

Result<Found> Object::lookup(std::string_view path) {
    if (!path.empty()) {
        return fail(Error::not_found);
    }
    return Found{TRY(attributes()), {}};
}

void Object::revoke_routes(Extent range) {
    if (!routes_.empty() && routes_.revoke_data_routes(range)) {
        note_written();
    }
}

void Object::end_trays_of(const Capability* user) {
    for (Tray* next = trays_; next != nullptr;) {
        if (Tray& tray = *std::exchange(next, next->next());
            user == nullptr || tray.user() == user) {
            tray.end();
        }
    }
}

void Object::collect_written() {
    if (!routes_.empty() && routes_.collect_written()) {
        note_written();
    }
}

} // namespace fs
