// The `ext` server: consumes one file, and exports the tree of the ext2, ext3 or ext4 volume in it.
#include <task/linux_libraries.h>

#include "libfs/volume/serve.h"
#include "servers/ext/ext.h"

int main(int argc, char** argv) {
    task::provide_stack_canary();
    volume::serve(argc, argv, ext::mount);
}
