// The `exfat` server: consumes one file, and exports the tree of the exFAT volume in it.
#include "libfs/volume/serve.h"
#include "servers/exfat/exfat.h"

int main(int argc, char** argv) {
    volume::serve(argc, argv, exfat::mount);
}
