#include "libfs/server/exports/failed_flushes.h"

#include <task/restart.h>

#include <functional>

namespace fs::failed_flushes {
namespace {

struct Client {
    std::uint64_t key : 63; // 0 from the first free place on
    std::uint64_t is_due : 1;
};

std::span<Client> clients() {
    const std::span<std::byte> memory = task::library_keepsake();
    if (memory.empty()) {
        return {};
    }
    return {reinterpret_cast<Client*>(memory.last(kept_size).data()), kept_size / sizeof(Client)};
}

Client* find(std::string_view label, bool adds = false) {
    const std::uint64_t key = std::hash<std::string_view>{}(label) >> 1 | 1;
    for (Client& client : clients()) {
        if (client.key == 0 && adds) {
            client.key = key;
        }
        if (client.key == 0 || client.key == key) {
            return client.key != 0 ? &client : nullptr;
        }
    }
    return nullptr;
}

} // namespace

void add_client(std::string_view label) {
    find(label, true);
}

void note(std::string_view label) {
    if (find(label) != nullptr) {
        for (Client& client : clients()) {
            client.is_due = client.key != 0 ? 1 : 0;
        }
    }
}

bool is_due(std::string_view label) {
    const Client* client = find(label);
    return client != nullptr && client->is_due != 0;
}

void note_heard(std::string_view label) {
    if (Client* client = find(label)) {
        client->is_due = 0;
    }
}

} // namespace fs::failed_flushes
