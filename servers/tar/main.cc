// The `tar` server: consumes an archive, and exports its members as a read-only tree.
#include "format.h"
#include "libfs/volume/serve.h"

int main(int argc, char** argv) {
    volume::serve(argc, argv, tar::mount, volume::On::read_only_file);
}
