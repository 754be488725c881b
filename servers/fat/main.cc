// The `fat` server: consumes one file, and exports the tree of the FAT volume in it.
#include "libfs/volume/serve.h"
#include "servers/fat/fat.h"

int main(int argc, char** argv) {
    volume::serve(argc, argv, fat::mount);
}
