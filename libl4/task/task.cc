#include <l4/utcb.h>
#include <task/task.h>

#include "libl4/task/runtime.h"

namespace task {

using runtime::startup;

Id self() {
    return id_of(l4::myself().raw);
}

l4::ThreadId main_thread() {
    return {self().raw};
}

bool is_root(l4::ThreadId thread) {
    return thread.is_global() &&
           thread.number() - runtime::root().number() < startup().root_thread_count;
}

std::string_view name() {
    return {reinterpret_cast<const char*>(startup().name.start), startup().name.size};
}

std::span<const std::byte> input() {
    return runtime::bytes_of(startup().input);
}

protocol::FileId root_directory() {
    return startup().root_directory;
}

std::span<const protocol::FileId, 3> standard_files() {
    return startup().standard_files;
}

} // namespace task
