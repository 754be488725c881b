// The loader's list of modules, at the physical address `Kip::boot_info`.
// Its page and the modules' must be requested from sigma0 before they are read.
#pragma once

#include <l4/types.h>

namespace l4 {

enum class BootRecordType : Word { module = 1, executable = 2, multiboot = 0x102, pc = 0x200 };

struct BootRecord {
    BootRecordType type;
    Word version;
    Word next_offset;

    /// Null unless this record is a `T`.
    template <typename T>
    [[nodiscard]] const T* as() const {
        return type == T::record_type ? reinterpret_cast<const T*>(this) : nullptr;
    }
    [[nodiscard]] const char* bytes_at(Word offset) const {
        return reinterpret_cast<const char*>(reinterpret_cast<std::uintptr_t>(this) + offset);
    }
    [[nodiscard]] const BootRecord* next() const {
        return reinterpret_cast<const BootRecord*>(bytes_at(next_offset));
    }
};

/// A module that the loader left as it was.
struct BootModule {
    static constexpr BootRecordType record_type = BootRecordType::module;

    BootRecord header;
    Word start;
    Word size;
    Word command_line_offset;

    [[nodiscard]] const char* command_line() const { return header.bytes_at(command_line_offset); }
};

/// sigma0 or the root task.
struct BootExecutable {
    static constexpr BootRecordType record_type = BootRecordType::executable;
    static constexpr Word is_64_bit = 2;

    struct Section {
        Word physical;
        Word virtual_address;
        Word size;
    };

    BootRecord header;
    Section text;
    Section data;
    Section bss;
    Word entry;
    Word flags;
    Word label;
    Word command_line_offset;

    [[nodiscard]] const char* command_line() const { return header.bytes_at(command_line_offset); }
};

struct BootMultiboot {
    static constexpr BootRecordType record_type = BootRecordType::multiboot;

    BootRecord header;
    Word address;
};

struct BootInfo {
    static constexpr Word expected_magic = 0x14B0021D;

    Word magic;
    Word version;
    Word size;
    Word first_offset;
    Word record_count;
    Word reserved[3];

    [[nodiscard]] bool valid() const { return magic == expected_magic && version == 1; }

    /// The `index`th record of type `T`, or null. Module 0 is the first behind the root task.
    template <typename T>
    [[nodiscard]] const T* find(Word index = 0) const {
        const auto* record = reinterpret_cast<const BootRecord*>(
            reinterpret_cast<std::uintptr_t>(this) + first_offset);
        for (Word i = 0; i < record_count; ++i, record = record->next()) {
            if (record->type == T::record_type && index-- == 0) {
                return record->as<T>();
            }
        }
        return nullptr;
    }
};

} // namespace l4
