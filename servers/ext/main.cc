// The `ext` server: consumes one file, and exports the tree of the ext2, ext3 or ext4 volume in it.

#include "libfs/volume/serve.h"
#include "servers/ext/ext.h"

int main(int argc, char** argv) {
    volume::serve(argc, argv, ext::mount);
}
