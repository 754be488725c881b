#include "libfs/volume/serve.h"
#include "servers/store/mount.h"

int main(int argc, char** argv) {
    volume::serve(argc, argv, store::mount);
}
