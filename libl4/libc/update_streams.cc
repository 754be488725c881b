// Where a stream that both reads and writes stands, as in glibc. C leaves both cases open, and
// programs from Linux count on them. site_scons/newlib.py renames newlib's calls to lead here.
#include <cstdio>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the C library's names
extern "C" {

int __sflush_r(_reent* state, FILE* stream);
int __start_writing(_reent* state, FILE* stream);

// fopen's "a+" reads from the start.
int __seek_unless_reading(_reent* state, FILE* stream, long offset, int whence) {
    return (stream->_flags & __SRW) != 0 ? 0 : _fseek_r(state, stream, offset, whence);
}

// A write that follows a read with no seek goes behind what was read, and not behind the buffer.
int __swsetup_r(_reent* state, FILE* stream) {
    const bool was_reading = (stream->_flags & (__SRW | __SRD)) == (__SRW | __SRD);
    return was_reading && __sflush_r(state, stream) != 0 ? EOF : __start_writing(state, stream);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
