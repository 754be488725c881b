#pragma once

namespace root {

// Makes the manifest's tasks, starts the director, and becomes the service thread.
[[noreturn]] void boot();

} // namespace root
