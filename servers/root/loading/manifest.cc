#include "servers/root/loading/manifest.h"

#include <l4/types.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "libfs/common/result.h"

namespace root {
namespace {

constexpr std::size_t max_name = 255;
constexpr std::size_t max_dependencies = 64;

template <typename T>
using Parsed = std::expected<T, ManifestError>;

std::unexpected<ManifestError> refuse(const char* problem, std::string_view subject) {
    return std::unexpected(ManifestError{problem, subject});
}

struct Field {
    std::string_view whole;
    std::string_view key;
    std::string_view value;
};

Parsed<std::string_view> take_string(std::string_view& text) {
    const std::size_t end = text.find('\0');
    if (end == std::string_view::npos) {
        return refuse("is cut short", text);
    }
    const std::string_view string = text.substr(0, end);
    text.remove_prefix(end + 1);
    return string;
}

Parsed<std::vector<Field>> take_record(std::string_view& text) {
    std::vector<Field> fields;
    for (;;) {
        const std::string_view string = TRY(take_string(text));
        if (string.empty()) {
            return fields;
        }
        const std::size_t equals = string.find('=');
        if (equals == std::string_view::npos) {
            return refuse("has a key without a value", string);
        }
        fields.push_back({string, string.substr(0, equals), string.substr(equals + 1)});
    }
}

Parsed<std::uint64_t> number(const Field& field) {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(field.value.begin(), field.value.end(), value);
    if (error != std::errc{} || end != field.value.end()) {
        return refuse("has a bad number", field.whole);
    }
    return value;
}

Parsed<void> add_dependency(TaskRecord& record, const Field& field, const Manifest& manifest) {
    const auto server = std::ranges::find(manifest.servers, field.value, &TaskRecord::name);
    if (server == manifest.servers.end() || server->is_vacancy()) {
        return refuse("names no earlier server", field.whole);
    }
    if (record.on.size() == max_dependencies) {
        return refuse("puts a task on too many servers", field.whole);
    }
    record.on.push_back({static_cast<std::size_t>(server - manifest.servers.begin()), ""});
    return {};
}

Parsed<void> entitle(Entitlement& hardware, const Field& field) {
    if (field.key == "device") {
        hardware.patterns.emplace_back(field.value);
    } else if (field.key == "device_index") {
        hardware.index = TRY(number(field));
    } else if (field.key == "device_shared") {
        hardware.shares = TRY(number(field)) != 0;
    } else if (field.key == "port") {
        hardware.ports.push_back({TRY(number(field)), 1});
    } else if (field.key == "port_count" && !hardware.ports.empty()) {
        hardware.ports.back().size = TRY(number(field));
    } else if (field.key == "line") {
        hardware.lines.push_back(TRY(number(field)));
    } else {
        return refuse("has an unknown key", field.whole);
    }
    return {};
}

Parsed<void> apply(TaskRecord& record, const Field& field, const Manifest& manifest) {
    if (field.key == "name") {
        record.name = field.value;
    } else if (field.key == "label") {
        record.label = field.value;
    } else if (field.key == "type") {
        record.type = field.value;
    } else if (field.key == "program") {
        record.program = field.value;
    } else if (field.key == "input") {
        record.input = field.value;
    } else if (field.key == "argument") {
        record.arguments.push_back(field.value);
    } else if (field.key == "environment") {
        record.environment.push_back(field.value);
    } else if (field.key == "on") {
        return add_dependency(record, field, manifest);
    } else if (field.key == "path" && !record.on.empty()) {
        record.on.back().path = field.value;
    } else if (field.key == "memory_address") {
        record.memory.start = TRY(number(field));
    } else if (field.key == "memory_module") {
        record.memory_module = field.value;
    } else if (field.key == "memory_size") {
        record.memory.size = TRY(number(field));
    } else if (field.key == "patience") {
        record.patience = TRY(number(field));
    } else if (field.key == "restart") {
        record.restarts = TRY(number(field)) != 0;
    } else if (field.key == "driver") {
        record.is_driver = TRY(number(field)) != 0;
    } else if (field.key == "shows_media") {
        record.shows_media = TRY(number(field)) != 0;
    } else if (field.key == "traits") {
        record.traits = field.value;
    } else if (field.key == "daemon") {
        record.is_daemon = TRY(number(field)) != 0;
    } else if (field.key == "operator") {
        record.is_operator = TRY(number(field)) != 0;
    } else {
        return entitle(record.hardware, field);
    }
    return {};
}

Parsed<void> add_task(Manifest& manifest, const std::vector<Field>& fields) {
    TaskRecord record;
    std::string_view kind;
    for (const Field& field : fields) {
        if (field.key == "kind") {
            kind = field.value;
        } else {
            TRY(apply(record, field, manifest));
        }
    }
    if (kind == "vacancy" && manifest.servers.size() < max_servers) {
        manifest.servers.emplace_back();
        return {};
    }
    if (record.name.empty() || record.name.size() > max_name) {
        return refuse("has an empty or too long name", record.name);
    }
    if (record.label.size() > max_name) {
        return refuse("has a too long label", record.label);
    }
    if (record.label.empty()) {
        record.label = record.name;
    }
    if (record.program.empty()) {
        return refuse("has a task without a program", record.name);
    }
    if (record.memory.start % l4::page_size != 0 ||
        record.memory.size > task::layout::device.size / 2) {
        return refuse("gives a task unaligned or too much memory", record.name);
    }
    if (kind == "alternative" && !manifest.servers.empty()) {
        TaskRecord& usual = manifest.servers.back();
        record.on = usual.on;
        usual.alternatives.push_back(std::move(record));
        return {};
    }
    if (kind == "recipe") {
        manifest.recipes.push_back(std::move(record));
        return {};
    }
    if (kind != "server" && kind != "app") {
        return refuse("has a task that is neither server nor app", record.name);
    }
    const bool is_server = kind == "server";
    std::vector<TaskRecord>& records = is_server ? manifest.servers : manifest.apps;
    if (std::ranges::find(records, record.name, &TaskRecord::name) != records.end()) {
        return refuse("has a name twice", record.name);
    }
    if (records.size() == (is_server ? max_servers : max_apps)) {
        return refuse("has too many tasks", record.name);
    }
    records.push_back(std::move(record));
    return {};
}

} // namespace

std::expected<Manifest, ManifestError> parse_manifest(std::string_view text) {
    const std::string_view version = TRY(take_string(text));
    if (version != "baklava-manifest 1") {
        return refuse("has an unknown version", version);
    }
    Manifest manifest;
    const std::vector<Field> console = TRY(take_record(text));
    for (const Field& field : console) {
        if (field.key == "console") {
            manifest.console = field.value;
        } else if (field.key == "shell") {
            manifest.shell = field.value;
        } else if (field.key == "framed") {
            manifest.framed = TRY(number(field)) != 0;
        } else {
            return refuse("has an unknown key", field.whole);
        }
    }
    if (manifest.console.empty()) {
        return refuse("lacks a key", "console");
    }
    while (!text.empty()) {
        const std::vector<Field> fields = TRY(take_record(text));
        TRY(add_task(manifest, fields));
    }
    return manifest;
}

} // namespace root
