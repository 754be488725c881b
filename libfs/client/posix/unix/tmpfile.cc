// In place of newlib's, which knows only /tmp. Many volumes have none.
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string>

extern "C" FILE* tmpfile() {
    for (const char* folder : {static_cast<const char*>(std::getenv("TMPDIR")), "/tmp", ".", ""}) {
        if (folder == nullptr) {
            continue;
        }
        std::string path = std::string(folder) + "/tmXXXXXX";
        const int descriptor = mkstemp(path.data());
        if (descriptor < 0) {
            continue;
        }
        const bool is_nameless = unlink(path.c_str()) == 0;
        FILE* stream = is_nameless ? fdopen(descriptor, "w+") : nullptr;
        if (stream == nullptr) {
            const int error = errno;
            close(descriptor);
            if (!is_nameless) {
                unlink(path.c_str());
            }
            errno = error;
        }
        return stream;
    }
    return nullptr;
}
