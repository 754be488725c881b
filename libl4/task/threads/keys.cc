// Each thread's values of keys, and the destructors of its thread_local objects.
#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <memory>
#include <utility>

#include "libl4/task/threads/posix_thread.h"

namespace task::runtime {

// It counts only while its key has the same generation.
struct KeyValue {
    std::uint64_t generation;
    void* value;
};

struct LocalDestructor {
    void (*function)(void*);
    void* object;
    LocalDestructor* older;
};

namespace {

struct Key {
    std::uint64_t generation; // odd while it exists
    void (*destructor)(void*);

    [[nodiscard]] bool exists() const { return generation % 2 == 1; }
};

std::array<Key, PTHREAD_KEYS_MAX> keys;

bool exists(pthread_key_t key) {
    return key < keys.size() && keys[key].exists();
}

void destroy_own_locals() {
    PosixThread& self = own_thread();
    while (self.destructors != nullptr) {
        const std::unique_ptr<LocalDestructor> last(
            std::exchange(self.destructors, self.destructors->older));
        last->function(last->object);
    }
}

} // namespace

void destroy_own_values() {
    destroy_own_locals();
    for (int round = 0; round < PTHREAD_DESTRUCTOR_ITERATIONS; ++round) {
        for (pthread_key_t key = 0; own_thread().values != nullptr && key < keys.size(); ++key) {
            const auto destructor = keys[key].destructor;
            if (void* value = pthread_getspecific(key); value != nullptr && destructor != nullptr) {
                own_thread().values[key].value = nullptr;
                destructor(value);
            }
        }
    }
    destroy_own_locals();
    std::free(std::exchange(own_thread().values, nullptr));
}

} // namespace task::runtime

using namespace task::runtime;

extern "C" {

int pthread_key_create(pthread_key_t* key, void (*destructor)(void*)) {
    const Locked locked{threads_lock};
    Key* const free = std::ranges::find(keys, false, &Key::exists);
    if (free == keys.end()) {
        return EAGAIN;
    }
    *free = {free->generation + 1, destructor};
    *key = static_cast<pthread_key_t>(free - keys.begin());
    return 0;
}

int pthread_key_delete(pthread_key_t key) {
    const Locked locked{threads_lock};
    if (!exists(key)) {
        return EINVAL;
    }
    ++keys[key].generation;
    return 0;
}

void* pthread_getspecific(pthread_key_t key) {
    const KeyValue* values = own_thread().values;
    const bool is_set =
        values != nullptr && key < keys.size() && values[key].generation == keys[key].generation;
    return is_set ? values[key].value : nullptr;
}

int pthread_setspecific(pthread_key_t key, const void* value) {
    if (!exists(key)) {
        return EINVAL;
    }
    KeyValue*& values = own_thread().values;
    if (values == nullptr) {
        values = static_cast<KeyValue*>(std::calloc(keys.size(), sizeof(KeyValue)));
    }
    if (values == nullptr) {
        return ENOMEM;
    }
    values[key] = {keys[key].generation, const_cast<void*>(value)};
    return 0;
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
int __cxa_thread_atexit(void (*function)(void*), void* object, void* /*program*/) {
    PosixThread& self = own_thread();
    self.destructors = new LocalDestructor{function, object, self.destructors};
    return own_index() == 0 ? std::atexit(destroy_own_locals) : 0;
}
}
