// Structures as bytes. They have no padding, and the machine is little-endian.
#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace store {

template <typename T>
concept Plain = std::has_unique_object_representations_v<T>;

template <Plain T>
std::string_view bytes_of(const T& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <Plain T>
std::string_view bytes_of_all(const std::vector<T>& values) {
    return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

template <Plain T>
T load(const char* bytes) {
    T value;
    std::memcpy(&value, bytes, sizeof value);
    return value;
}

// There must be enough bytes.
template <Plain T>
T load(std::string_view bytes) {
    return load<T>(&bytes.front());
}

struct Packer {
    template <Plain T>
    void put(const T& value) {
        bytes += bytes_of(value);
    }
    void put_count(std::size_t count) { put(static_cast<std::uint32_t>(count)); }
    void put_text(std::string_view text) {
        put_count(text.size());
        bytes += text;
    }

    std::string bytes;
};

std::size_t packed_size(const auto& part) {
    Packer packer;
    part.pack(packer);
    return packer.bytes.size();
}

// Behind the end it gives zeros, and is no longer sound.
class Unpacker {
public:
    explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

    std::string_view take_bytes(std::size_t count) {
        require(count <= rest_.size());
        const std::string_view bytes = rest_.substr(0, count);
        rest_.remove_prefix(bytes.size());
        return bytes;
    }
    template <Plain T>
    T take() {
        const std::string_view bytes = take_bytes(sizeof(T));
        return sound_ ? load<T>(bytes) : T{};
    }
    // Of things that take at least `least_size` bytes each.
    std::size_t take_count(std::size_t least_size = 1) {
        const auto count = take<std::uint32_t>();
        return require(count <= rest_.size() / least_size) ? count : 0;
    }
    std::string_view take_text() { return take_bytes(take_count()); }

    bool require(bool condition) { return sound_ = sound_ && condition; }
    [[nodiscard]] bool is_sound() const { return sound_; }
    [[nodiscard]] std::string_view rest() const { return rest_; }

private:
    std::string_view rest_;
    bool sound_ = true;
};

} // namespace store
